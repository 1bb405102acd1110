from costs.budgets import orgfile
from gpuplatform.core.hooks import Hooks, NavigationItem

hooks = Hooks(
    links=[NavigationItem("Costs", 50, "Budgets", "budgets:list")],
    file_sections=[orgfile.BudgetsSection],
)
