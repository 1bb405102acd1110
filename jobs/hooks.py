from gpuplatform.accounts.access import is_admin
from gpuplatform.core.hooks import Banner, Hooks, NavigationItem, Startup
from jobs import doctor, metrics
from jobs.backends import local_runner_banner
from jobs.lifecycle import future_times
from jobs.logs import copying
from jobs.workers import discover


def record_connection(startup: Startup) -> None:
    """Discovery's first round comes later, and a cluster may be launched under the policies before it."""
    discover.server_cursor()


hooks = Hooks(
    on_startup=[record_connection],
    links=[
        NavigationItem("Run", 10, "Jobs", "jobs:list"),
        NavigationItem("Run", 20, "New job", "jobs:new"),
        NavigationItem("Run", 40, "Prices", "catalog:prices"),
        NavigationItem("Run", 50, "Datasets", "catalog:datasets"),
        NavigationItem("Manage", 30, "Providers", "catalog:providers", shown_to=is_admin),
    ],
    banners=[Banner(local_runner_banner)],
    checks={"skypilot": doctor.skypilot, "providers": doctor.providers},
    metrics=[metrics.jobs],
    pull_back_times=[future_times.pull_back, copying.pull_back_times],
)
