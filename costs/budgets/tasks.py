from costs.budgets.enforcement.check import check_all
from gpuplatform.core.loops import loop


@loop
def check_budgets() -> None:
    check_all()
