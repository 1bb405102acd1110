"""Where data lies: in a bucket, on a Kubernetes volume, or in a directory that a cluster's nodes share."""

import re
from dataclasses import dataclass, replace

from jobs.catalog.placement import KUBERNETES, SLURM

VOLUME = "volume"
DIRECTORY = "file"
AZURE = "az"
BUCKET_SCHEMES = ("s3", "gs", AZURE, "r2", "nebius")

_OWN_STORAGE_EXAMPLES = {VOLUME: "a volume (volume://CLAIM)", DIRECTORY: "a shared directory (/shared/data)"}
_AZURE_URL = re.compile(r"https://([a-z0-9]+)\.blob\.core\.windows\.net/(.*)", re.DOTALL)
_ROOT = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]*")
# SkyPilot puts addresses into shell commands, and expands $VAR in them.
_PLAIN_PATH = re.compile(r"[\w.=+@/-]*")


@dataclass(frozen=True)
class Address:
    scheme: str
    root: str  # the bucket or the volume's claim; empty for a directory
    path: str = ""  # below the root, with no slash at either end
    account: str = ""  # Azure's storage account

    @property
    def is_bucket(self) -> bool:
        return self.scheme in BUCKET_SCHEMES

    def __str__(self) -> str:
        if self.scheme == DIRECTORY:
            return f"/{self.path}"
        start = f"https://{self.account}.blob.core.windows.net/" if self.account else f"{self.scheme}://"
        return f"{start}{self.root}/{self.path}".rstrip("/")

    def joined(self, below: str) -> "Address":
        return replace(self, path=f"{self.path}/{below}".strip("/"))

    def path_to(self, other: "Address") -> str | None:
        """The way from here down to `other`; None unless it is this address or lies below it."""
        if (self.scheme, self.root, self.account) != (other.scheme, other.root, other.account):
            return None
        if not self.path or other.path == self.path or other.path.startswith(f"{self.path}/"):
            return other.path.removeprefix(self.path).lstrip("/")
        return None


def read_address(text: str, azure_account: str = "") -> Address | None:
    """None for what is no address of ours, such as a relative path or a web page."""
    if text.startswith("/"):
        scheme, rest, account = DIRECTORY, text, ""
    elif url := _AZURE_URL.fullmatch(text):
        scheme, rest, account = AZURE, url[2], url[1]
    else:
        scheme, _, rest = text.partition("://")
        account = azure_account if scheme == AZURE else ""
        if scheme not in (*BUCKET_SCHEMES, VOLUME):
            return None
    root, _, path = rest.partition("/")
    steps = [step for step in path.split("/") if step not in ("", ".")]
    if ".." in steps or not (steps if scheme == DIRECTORY else _ROOT.fullmatch(root)):
        return None
    return Address(scheme, root, "/".join(steps), account)


def checked_address(text: str, cloud: str, *, allow_bucket: bool = True) -> Address:
    """An address that an admin gives for a site on this cloud. Raises ValueError with the fix."""
    own = {KUBERNETES: VOLUME, SLURM: DIRECTORY}.get(cloud)
    forms = [_OWN_STORAGE_EXAMPLES[own]] if own else []
    if allow_bucket:
        forms.append("a bucket (s3://, gs://, az://, r2:// or nebius://)")
    address = read_address(text)
    if address is None or not (address.scheme == own or (allow_bucket and address.is_bucket)):
        raise ValueError(f"'{text[:100]}' cannot be used here. Give {' or '.join(forms)}.")
    if not _PLAIN_PATH.fullmatch(address.path):
        raise ValueError(f"The path of '{text[:100]}' may hold only letters, digits and . _ - = + @ /")
    return address
