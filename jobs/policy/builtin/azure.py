from dataclasses import replace

from jobs.catalog.sites import azure_account
from jobs.policy.base import Option, Outcome, Plan, Policy, Submission, changed, refused
from jobs.spec.model import Mount

PREFIX = "az://"


class AzureAddressPolicy(Policy):
    """SkyPilot accepts `az://` and fails on it later. It needs the account's own address."""

    name = "azure_storage"

    def apply(self, plan: Plan, submission: Submission) -> Outcome | None:
        paths = [path for option in plan.options for path in _azure_mounts(plan, option)]
        if not paths:
            return None
        account = azure_account()
        if not account:
            message = (
                "An az:// address needs the Azure storage account, and none is set. Write "
                "https://ACCOUNT.blob.core.windows.net/CONTAINER, or ask an admin to set storage_account."
            )
            return refused(message, f"file_mounts.{paths[0]}")
        start = f"https://{account}.blob.core.windows.net/"
        options = []
        for option in plan.options:
            mounts = {
                path: replace(mount, source=start + mount.source.removeprefix(PREFIX))
                for path, mount in _azure_mounts(plan, option).items()
            }
            options.append(option.adding(mounts=mounts))
        message = f"az:// addresses are in the account {account}."
        return changed(replace(plan, options=tuple(options)), message)


def _azure_mounts(plan: Plan, option: Option) -> dict[str, Mount]:
    mounts = {**plan.spec.mounts, **option.mounts}
    return {path: mount for path, mount in mounts.items() if mount and mount.source.startswith(PREFIX)}
