from django.apps import AppConfig
from django.core import checks


class JobsConfig(AppConfig):
    name = "jobs"

    def ready(self) -> None:
        from jobs.policy.checks import check_company_policies, check_policy_callers

        checks.register(check_company_policies)
        checks.register(check_policy_callers)
