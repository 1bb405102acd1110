from gpuplatform.settings.environment import env
from gpuplatform.settings.variables import listed

COMPANY_POLICIES = listed(env.str("GPUPLATFORM_POLICIES", ""))

# Every job passes these, in this order.
POLICIES = [
    "jobs.policy.builtin.cost_owner.CostOwnerPolicy",
    "jobs.secrets.policy.SecretsPolicy",
    "jobs.limits.policy.LimitsPolicy",
    "jobs.dev.policy.DevPolicy",
    "jobs.policy.builtin.placement.OffersPolicy",
    "jobs.volumes.policy.VolumesPolicy",
    # Here a policy sees every offer, and may rule some out.
    *COMPANY_POLICIES,
    "jobs.dev.policy.DevCapPolicy",
    "jobs.limits.policy.PricedPolicy",
    "jobs.policy.builtin.routing.RoutingPolicy",
    "jobs.moving.policy.MovingPolicy",
    "jobs.policy.builtin.locality.LocalityPolicy",
    "jobs.capacity.policy.OwnGpusPolicy",
    "jobs.policy.builtin.setup_once.SetupOncePolicy",
    "jobs.admission.policy.CapsPolicy",
    "jobs.admission.policy.ApprovalPolicy",
    "jobs.policy.builtin.placement.PlacementPolicy",
    # From here on, the options are the placement and its fallbacks.
    "jobs.policy.builtin.caches.CachesPolicy",
    "jobs.policy.builtin.inject.InjectPolicy",
    "jobs.limits.grace.GracePolicy",
    "jobs.policy.builtin.azure.AzureAddressPolicy",
    "jobs.policy.builtin.priority.PriorityPolicy",
    "jobs.kueue.policy.KueuePolicy",
    "costs.budgets.enforcement.policy.BudgetPolicy",
    "reaper.sampler.policy.SamplerPolicy",  # after all that choose where a job may run
    "jobs.logs.policy.OutputPolicy",  # after all that add to `setup`
    "jobs.capacity.policy.StartPolicy",
]
