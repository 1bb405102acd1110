import shlex
from dataclasses import replace
from functools import cache
from pathlib import Path

from django.conf import settings
from django.urls import reverse

from jobs.policy.base import Outcome, Plan, Policy, Stage, Submission, changed, passed
from reaper.sampler.nvidia_smi import FIELDS
from reaper.sampler.tokens import VARIABLE, Token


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
        spec = plan.spec
        if token := _token(plan, submission):
            spec = replace(spec, secrets={**spec.secrets, VARIABLE: token})
        message = "A small sampler reports GPU use from nvidia-smi. It cannot fail the job."
        return changed(replace(plan, spec=spec, options=options), message)


def script(url: str) -> str:
    return _template().replace("@FIELDS@", ",".join(FIELDS)).replace("@URL@", shlex.quote(url))


@cache
def _template() -> str:
    return Path(__file__).with_name("script.sh").read_text()


def _token(plan: Plan, submission: Submission) -> str | None:
    """Made only for a task that is about to be sent, so that no preview or page can show one."""
    if submission.stage is Stage.DISPATCH:
        return Token(submission.user.pk, submission.remote_name).signed()
    if submission.stage is Stage.PREVIEW or not submission.from_sky:
        return None
    text = plan.spec.secrets.get(VARIABLE) or plan.spec.envs.get(VARIABLE, "")
    earlier = Token.read(text)
    if earlier and earlier.user_id == submission.user.pk and earlier.name in ("", submission.remote_name):
        return text
    return Token.for_sky(submission.user.pk, submission.remote_name).signed()
