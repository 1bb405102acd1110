"""Where one app plugs into another by name, so that imports run one way."""

from gpuplatform.settings.environment import env
from gpuplatform.settings.variables import listed

COMPANY_POLICIES = listed(env.str("GPUPLATFORM_POLICIES", ""))

# Every job passes these, in this order.
POLICIES = [
    "jobs.policy.cost_owner.CostOwnerPolicy",
    "jobs.policy.dev.DevPolicy",
    "jobs.policy.placement.OffersPolicy",
    # Here a policy sees every offer, and may rule some out.
    *COMPANY_POLICIES,
    "jobs.policy.dev.DevCapPolicy",
    "jobs.policy.routing.RoutingPolicy",
    "jobs.policy.locality.LocalityPolicy",
    "jobs.policy.setup_once.SetupOncePolicy",
    "jobs.policy.placement.PlacementPolicy",
    # From here on, the options are the placement and its fallbacks.
    "jobs.policy.caches.CachesPolicy",
    "jobs.policy.inject.InjectPolicy",
    "jobs.policy.azure.AzureAddressPolicy",
    "jobs.policy.priority.PriorityPolicy",
    "jobs.kueue.policy.KueuePolicy",
    "costs.budgets.policy.BudgetPolicy",
    "reaper.sampler.policy.SamplerPolicy",  # after all that choose where a job may run
]

# Celery tasks that are hinted with a job's id when its attempts or its state change.
JOB_CHANGED_TASKS: list[str] = [
    "costs.tasks.post_job",
]

# Functions that get the ids of the jobs whose cost finance corrects, in that transaction.
ON_CORRECTION: list[str] = [
    "reaper.waste.count_again",
]

# Fragments of the job page, by URL name. Each takes the job's id.
JOB_PANELS: list[str] = [
    "dev:panel",
    "reaper:job-panel",
    "costs:job-panel",
]

# Fragments of the spend pages, by URL name. Each gets the page's filter: see costs.forms.read_selection.
SPEND_PANELS: list[str] = [
    "reaper:waste-panel",
]

# Functions of the signed-in user that return a sentence for the top of every page, or None.
BANNERS = [
    "gpuplatform.demo.banner",
    "jobs.backends.local_runner_banner",
]
# The same for what is broken, which must stand out from those that are always there.
FAULT_BANNERS = ["gpuplatform.operations.stalls.stalled_banner"]

# The checks of `doctor`, by name. Each yields findings, and contacts only what is configured.
DOCTOR = {
    "database": "gpuplatform.operations.doctor.database",
    "migrations": "gpuplatform.operations.doctor.migrations",
    "redis": "gpuplatform.operations.doctor.redis",
    "keys": "gpuplatform.operations.doctor.stored_secrets",
    "loops": "gpuplatform.operations.doctor.loops",
    "skypilot": "jobs.doctor.skypilot",
    "providers": "jobs.doctor.providers",
    "kubernetes": "jobs.kueue.doctor.kubernetes",
    "prometheus": "reaper.doctor.prometheus",
    "email": "gpuplatform.notifications.doctor.email",
    "webhooks": "gpuplatform.notifications.doctor.webhooks",
    "oidc": "gpuplatform.accounts.doctor.single_sign_on",
}

# Functions that yield the metrics of /metrics.
METRICS = [
    "gpuplatform.operations.metrics.platform",
    "gpuplatform.notifications.metrics.deliveries",
    "jobs.metrics.jobs",
]

# Group, label, URL name, and the rule that says who sees the link (None: everyone).
NAVIGATION: list[tuple[str, str, str, str | None]] = [
    ("Run", "Jobs", "jobs:list", None),
    ("Run", "New job", "jobs:new", None),
    ("Run", "Queues", "kueue:queues", None),
    ("Run", "Prices", "catalog:prices", None),
    ("Run", "Datasets", "catalog:datasets", None),
    ("Run", "Idle GPUs", "reaper:idle", None),
    ("Costs", "Spend", "costs:organisation", None),
    ("Costs", "My spend", "costs:own", None),
    ("Costs", "Cost records", "costs:records", None),
    ("Costs", "Finance", "costs:finance", "gpuplatform.accounts.access.sees_all_costs"),
    ("Costs", "Budgets", "budgets:list", None),
    ("Manage", "Teams", "accounts:teams", None),
    ("Manage", "Users", "accounts:users", "gpuplatform.accounts.access.is_admin"),
    ("Manage", "Providers", "catalog:providers", "gpuplatform.accounts.access.is_admin"),
    (
        "Manage",
        "Webhooks and Slack",
        "notifications:channels",
        "gpuplatform.notifications.channels.manages_any",
    ),
    ("Manage", "Organisation", "accounts:organisation", "gpuplatform.accounts.access.is_admin"),
    ("Manage", "Audit log", "accounts:audit", "gpuplatform.accounts.access.is_admin"),
    ("You", "Inbox", "notifications:inbox", None),
    ("You", "API tokens", "accounts:tokens", None),
    ("You", "API reference", "api-docs", None),
    ("You", "Password", "account_change_password", None),
]
# By URL name, a function of the user that gives the number beside a link.
NAVIGATION_COUNTS = {"notifications:inbox": "gpuplatform.notifications.views.inbox.unread_count"}

# The keys of the organisation file, applied in this order: each after those whose rows it refers to.
ORGANISATION_FILE_SECTIONS = [
    "gpuplatform.accounts.orgfile.organisation.TimezoneSection",
    "gpuplatform.accounts.orgfile.organisation.TierSection",
    "gpuplatform.accounts.orgfile.organisation.UsersSection",
    "gpuplatform.accounts.orgfile.teams.TeamsSection",
    "gpuplatform.accounts.orgfile.organisation.GroupsSection",
    "jobs.catalog.orgfile.CloudsSection",
    "jobs.catalog.orgfile.ClustersSection",
    "jobs.catalog.orgfile.ProvidersSection",
    "jobs.catalog.orgfile.DatasetsSection",
    "jobs.kueue.sections.QuotaSection",
    "jobs.kueue.sections.AccessSection",
    "jobs.dev.orgfile.DevSection",
    "costs.budgets.orgfile.BudgetsSection",
    "gpuplatform.notifications.orgfile.WebhooksSection",
    "gpuplatform.notifications.orgfile.SlackSection",
    "reaper.orgfile.ReaperSection",
    "reaper.orgfile.TeamRuleSection",
    "reaper.orgfile.PrometheusSection",
]
