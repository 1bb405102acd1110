import shlex
from dataclasses import replace

from jobs.policy.base import Outcome, Plan, Policy, Submission, changed, refused
from jobs.policy.builtin.caches import caches_at

MARKER = "GPUPLATFORM_SETUP_MARKER"
HEADER = "# setup_once: a marker on the shared cache says that this job's setup has succeeded.\n"


class SetupOncePolicy(Policy):
    """`setup_once` runs setup once for each job, on its first node, and not after a recovery."""

    name = "setup_once"

    def apply(self, plan: Plan, submission: Submission) -> Outcome | None:
        if not (plan.spec.setup_once and plan.spec.setup.strip() and plan.options):
            return None
        sites = {option.offer.site: plan.site_of(option) for option in plan.options}
        site = next((site for site in sites.values() if caches_at(site)), None)
        if site is None:
            message = (
                f"setup_once needs shared storage, and there is none at {', '.join(sites)}. Remove "
                "setup_once, choose another cloud, or ask an admin to set caches there."
            )
            return refused(message, "setup_once")
        # Hugging Face's by preference, as `uv cache clean` empties the other.
        folder = f"{caches_at(site)[-1].directory}/.gpuplatform-setup"
        marker = {MARKER: f"{folder}/{submission.remote_name or plan.spec.name}"}
        # What setup wrote is at this site alone, so a recovery must not move the job to another.
        at_site = [option for option in plan.options if option.offer.site == site.name]
        options = tuple(option.adding(envs=marker) for option in at_site)
        spec = replace(plan.spec, setup=guarded(plan.spec.setup))
        message = f"Setup runs once, on the first node. The job stays at {site.name}, which holds its marker."
        return changed(replace(plan, spec=spec, options=options), message)


def guarded(setup: str) -> str:
    """SkyPilot starts `run` only once every node has ended its setup, so the other nodes need not wait.

    The subshell keeps an `exit` in the setup from skipping the marker. It stands outside any condition,
    where bash would ignore its `set -e`.
    """
    if setup.startswith(HEADER):
        return setup
    return f"""{HEADER}if [ -e "${MARKER}" ]; then
  echo "Skipping setup: it has run before (setup_once)."
elif [ "${{SKYPILOT_SETUP_NODE_RANK:-0}}" = 0 ]; then
  mkdir -p "$(dirname "${MARKER}")" || exit 1
  (eval {shlex.quote(setup)})
  setup_status=$?
  [ "$setup_status" = 0 ] || exit "$setup_status"
  touch "${MARKER}" || exit 1
fi
"""
