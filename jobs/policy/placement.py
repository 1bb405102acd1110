from dataclasses import replace
from decimal import Decimal

from jobs.catalog.placement import LOCAL, Placement
from jobs.catalog.rates import offer_at
from jobs.policy.base import Option, Outcome, Plan, Policy, Submission, changed


class PlacementPolicy(Policy):
    name = "placement"

    def apply(self, plan: Plan, submission: Submission) -> Outcome:
        request = plan.spec.requests[0]
        gpu = request.accelerator
        placement = Placement(
            LOCAL,
            nodes=plan.spec.num_nodes,
            accelerator=gpu.name if gpu else "",
            gpus_per_node=gpu.count if gpu else Decimal(0),
        )
        return changed(
            replace(plan, options=(Option(offer_at(placement), request),)), "Runs on the local runner."
        )
