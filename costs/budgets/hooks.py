from costs.budgets import orgfile
from costs.budgets.enforcement.admission import check_spending, check_together
from gpuplatform.core.hooks import Hooks, NavigationItem, Panel

hooks = Hooks(
    links=[NavigationItem("Costs", 50, "Budgets", "budgets:list")],
    approval_panels=[Panel(10, "budgets:of-job")],
    check_spending=[check_spending],
    check_together=[check_together],
    file_sections=[orgfile.BudgetsSection],
)
