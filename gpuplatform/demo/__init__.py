"""The sample organisation of `up --demo`. Everything in it is generated, prices included."""

from gpuplatform.accounts.models import Organisation


def banner(user: object) -> str | None:
    if not Organisation.current().is_sample:
        return None
    return "Sample data: the teams, jobs, prices and GPU readings here are generated."
