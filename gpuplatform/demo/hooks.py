from gpuplatform.accounts.models import Organisation
from gpuplatform.core.hooks import Banner, Hooks, Startup
from gpuplatform.demo.install import SIGN_INS, install_sample, withdraw_made_up_sites


def banner(user: object) -> str | None:
    if not Organisation.current().is_sample:
        return None
    return "Sample data: the teams, jobs, prices and GPU readings here are generated."


def add_sample(startup: Startup) -> None:
    def progress(doing: str, done: int, total: int | None) -> None:
        startup.say(f"Generating the sample, step {done + 1} of {total}: {doing} ...")

    if startup.wants_sample and (password := install_sample(progress)):
        users = ", ".join(f"{username} ({role})" for username, role in SIGN_INS.items())
        startup.sign_in["sample"] = f"{users}, each with the password {password}"


def withdraw_sample_sites(startup: Startup) -> None:
    if withdrawn := withdraw_made_up_sites():
        startup.say(
            "SkyPilot is connected, so the sample's made-up prices and providers are withdrawn: "
            f"{', '.join(withdrawn)}. Choose real ones under Providers."
        )


hooks = Hooks(banners=[Banner(banner)], on_startup=[add_sample, withdraw_sample_sites])
