from django.conf import settings

from gpuplatform.accounts.models import Organisation
from gpuplatform.core.hooks import Banner, Hooks, Startup
from gpuplatform.demo.install import SIGN_INS, install_sample, withdraw_made_up_sites
from gpuplatform.demo.queues import sample_clusters


def banner(user: object) -> str | None:
    if not Organisation.current().is_sample:
        return None
    return "Sample data: the teams, jobs, prices and GPU readings here are generated."


def add_sample(startup: Startup) -> None:
    password = install_sample(startup.say) if startup.wants_sample else None
    if password:
        users = ", ".join(f"{username} ({role})" for username, role in SIGN_INS.items())
        startup.sign_in["sample"] = f"{users}, each with the password {password}"


def withdraw_sample_sites(startup: Startup) -> None:
    if withdrawn := withdraw_made_up_sites():
        startup.say(
            "SkyPilot is connected, so the sample's made-up prices and providers are withdrawn: "
            f"{', '.join(withdrawn)}. Choose real ones under Providers."
        )


def keeps_made_up_prices() -> bool:
    """The sample calls nobody until SkyPilot is connected."""
    return Organisation.current().is_sample and not settings.SKYPILOT_API_SERVER_ENDPOINT


hooks = Hooks(
    pause_price_sync=[keeps_made_up_prices],
    simulated_clusters=[sample_clusters],
    banners=[Banner(banner)],
    on_startup=[add_sample, withdraw_sample_sites],
)
