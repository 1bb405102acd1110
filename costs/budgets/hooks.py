from costs.budgets import orgfile
from gpuplatform.core.hooks import Hooks, NavigationItem, Panel

hooks = Hooks(
    links=[NavigationItem("Costs", 50, "Budgets", "budgets:list")],
    approval_panels=[Panel(10, "budgets:of-job")],
    file_sections=[orgfile.BudgetsSection],
)
