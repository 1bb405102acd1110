from dataclasses import replace

from jobs.policy.base import Option, Outcome, Plan, Policy, Submission, changed
from jobs.policy.merge import merge_config


class InjectPolicy(Policy):
    """A site's jobs always get its settings, such as those for InfiniBand."""

    name = "injected_settings"

    def apply(self, plan: Plan, submission: Submission) -> Outcome | None:
        options = tuple(_with_settings(option, plan) for option in plan.options)
        if not any(plan.site_of(option).inject for option in plan.options):
            return None
        site = next(site for option in options if (site := plan.site_of(option)).inject)
        names = [*site.inject.get("envs", {}), *site.inject.get("resources", {})]
        names += [f"{part}.{key}" for part, keys in site.inject.get("config", {}).items() for key in keys]
        return changed(replace(plan, options=options), f"On {site.name} it gets: {', '.join(names)}.")


def _with_settings(option: Option, plan: Plan) -> Option:
    inject = plan.site_of(option).inject
    return replace(
        option,
        envs={**option.envs, **inject.get("envs", {})},
        resources={**option.resources, **inject.get("resources", {})},
        config=merge_config(option.config, inject.get("config", {})),
    )
