import shlex
from dataclasses import replace
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

from django.conf import settings
from django.urls import reverse

from gpuplatform.settings.variables import is_loopback
from jobs.catalog.placement import LOCAL
from jobs.policy.base import Outcome, Plan, Policy, Submission, changed, passed
from jobs.policy.tokens import MachineToken

MAX_BYTES = 512 * 1024  # of one request


class OutputToken(MachineToken):
    variable = "GPUPLATFORM_OUTPUT_TOKEN"
    salt = "jobs.logs"


class OutputPolicy(Policy):
    """SkyPilot's log is lost with its machine, so the machine sends it to us as it grows."""

    name = "output"

    def apply(self, plan: Plan, submission: Submission) -> Outcome | None:
        clouds = {option.offer.placement.cloud for option in plan.options} - {LOCAL}
        has_setup = bool(plan.spec.setup) or any(option.before_setup for option in plan.options)
        if not clouds or not (has_setup or plan.spec.run):
            return None
        # Only a Slurm node can be this very machine.
        if "slurm" not in clouds and is_loopback(urlsplit(settings.PUBLIC_URL).hostname or ""):
            return passed("Output is read from SkyPilot alone, as machines cannot reach GPUPLATFORM_URL.")
        sender = {"output": script(settings.PUBLIC_URL + reverse("api-output"))}
        # It comes first, so that its mark precedes all output. A job gets no step that it did not have.
        before_setup = sender if has_setup else {}
        before_run = sender if plan.spec.run else {}
        options = tuple(
            replace(
                option,
                before_setup={**before_setup, **option.before_setup},
                before_run={**before_run, **option.before_run},
            )
            for option in plan.options
        )
        spec = OutputToken.added_to(plan.spec, submission)
        message = "The machine sends the job's output, so that it survives a preemption."
        return changed(replace(plan, spec=spec, options=options), message)


def script(url: str) -> str:
    return _template().replace("@MAX_BYTES@", str(MAX_BYTES)).replace("@URL@", shlex.quote(url))


@cache
def _template() -> str:
    return Path(__file__).with_name("sender.sh").read_text()
