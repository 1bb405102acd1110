from gpuplatform.accounts.access import is_admin
from gpuplatform.core.hooks import Banner, Hooks, NavigationItem
from jobs import doctor, metrics
from jobs.backends import local_runner_banner

hooks = Hooks(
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
)
