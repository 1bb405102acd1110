"""The room left on the disks of the home. PostgreSQL stops when its disk is full."""

import shutil
from collections.abc import Iterator
from contextlib import suppress

from django.conf import settings

from gpuplatform.accounts.access import is_admin
from gpuplatform.accounts.models import User
from gpuplatform.core.findings import Finding, Status, failed, off, ok, warning

FULL_BYTES = 100 * 10**6
# A disk is low once it is below both, so that neither a small nor a huge one always is.
LOW_BYTES = 2 * 10**9
LOW_SHARE = 0.1


def _finding() -> Finding:
    home = settings.GPUPLATFORM_HOME
    disks = {}
    for folder in (home, home / "stores", home / "local"):  # Each may be a mount of its own.
        with suppress(OSError):
            disks[folder] = shutil.disk_usage(folder)
    if not disks:
        return off("Nothing is stored on this machine. Watch the database's disk where that runs.")
    folder, disk = min(disks.items(), key=lambda item: item[1].free)
    state = f"The disk of {folder} has {disk.free // 10**6:,} MB free."
    if disk.free < FULL_BYTES:
        return failed(f"{state} Free some room at once: PostgreSQL stops when there is none.")
    if disk.free < min(LOW_BYTES, disk.total * LOW_SHARE):
        return warning(f"{state} Free some room, or enlarge it.")
    return ok(state)


def check() -> Iterator[Finding]:
    yield _finding()


def low_disk_banner(user: User) -> str | None:
    finding = _finding()
    if finding.status in (Status.OK, Status.OFF):
        return None
    return finding.text if is_admin(user) else "The server's disk is almost full. Tell an admin."
