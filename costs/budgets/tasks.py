from costs.budgets.check import check_all
from gpuplatform.loops import loop


@loop
def check_budgets() -> None:
    check_all()
