from dataclasses import replace

from jobs.policy.base import Outcome, Plan, Policy, Submission, changed


class InjectPolicy(Policy):
    """A site's jobs always get its settings, such as those for InfiniBand."""

    name = "injected_settings"

    def apply(self, plan: Plan, submission: Submission) -> Outcome | None:
        site = next((site for site in map(plan.site_of, plan.options) if site.inject), None)
        if site is None:
            return None
        options = tuple(option.adding(**plan.site_of(option).inject) for option in plan.options)
        names = [*site.inject.get("envs", {}), *site.inject.get("resources", {})]
        names += [f"{part}.{key}" for part, keys in site.inject.get("config", {}).items() for key in keys]
        return changed(replace(plan, options=options), f"On {site.name} it gets: {', '.join(names)}.")
