import shlex
from dataclasses import replace
from functools import cache
from pathlib import Path

from django.conf import settings
from django.urls import reverse

from jobs.policy.base import Outcome, Plan, Policy, Submission, changed, passed
from reaper.sampler.nvidia_smi import FIELDS
from reaper.sampler.tokens import Token


class SamplerPolicy(Policy):
    """Off Kubernetes, a job reports its own GPU use."""

    name = "utilisation"

    def apply(self, plan: Plan, submission: Submission) -> Outcome | None:
        clouds = {option.offer.placement.cloud for option in plan.options if option.offer.placement.gpus}
        if not clouds:
            return None
        if clouds == {"k8s"}:
            return passed("GPU use is read from the cluster's Prometheus, where one is set.")
        # Before setup and before run, as `sky exec` has no setup. And on every option, as fallbacks share
        # one task.
        start = {"sampler": script(settings.PUBLIC_URL + reverse("api-reaper-readings"))}
        options = tuple(option.adding(before_setup=start, before_run=start) for option in plan.options)
        spec = Token.added_to(plan.spec, submission)
        message = "A small sampler reports GPU use from nvidia-smi. It cannot fail the job."
        return changed(replace(plan, spec=spec, options=options), message)


def script(url: str) -> str:
    return _template().replace("@FIELDS@", ",".join(FIELDS)).replace("@URL@", shlex.quote(url))


@cache
def _template() -> str:
    return Path(__file__).with_name("script.sh").read_text()
