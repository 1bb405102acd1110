from gpuplatform.accounts.models import Organisation
from gpuplatform.core.hooks import Banner, Hooks


def banner(user: object) -> str | None:
    if not Organisation.current().is_sample:
        return None
    return "Sample data: the teams, jobs, prices and GPU readings here are generated."


hooks = Hooks(
    banners=[Banner(banner)],
)
