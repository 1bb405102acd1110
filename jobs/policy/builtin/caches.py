import shlex
from dataclasses import dataclass, replace

from django.conf import settings

from jobs.catalog.addresses import DIRECTORY, VOLUME, Address, read_address
from jobs.catalog.placement import LOCAL
from jobs.catalog.sites import Site
from jobs.policy.base import Option, Outcome, Plan, Policy, Submission, changed, passed
from jobs.policy.builtin.mounting import with_volume
from jobs.spec.model import Mount

# The whole cache is walked only when something near its top is closed to this user.
OPEN_TO_ALL = """\
[ -z "$(find {directory} -xdev -maxdepth 3 ! -type l ! -writable -print -quit 2>/dev/null)" ] ||
  sudo -n find {directory} -xdev ! -type l ! -perm -o+w -exec chmod a+rwX {{}} + 2>/dev/null || true"""
# On Slurm, a shell reads the account's .bashrc, in which SkyPilot then moves HOME to the cluster's folder.
FOR_SHELLS = """(
  echo {lines} > ~/.gpuplatform-caches
  line='[ ! -f ~/.gpuplatform-caches ] || . ~/.gpuplatform-caches'
  file=$(getent passwd "$UID" | cut -d: -f6)/.bashrc
  grep -qxF "$line" "$file" || printf '\\n%s\\n' "$line" >> "$file"
) 2>/dev/null || true"""


@dataclass(frozen=True)
class Cache:
    label: str
    variable: str
    mount_path: str
    address: Address

    @property
    def name(self) -> str:
        return self.mount_path.removeprefix("/mnt/")

    @property
    def directory(self) -> str:
        """Where the job finds it. SkyPilot mounts whole buckets only."""
        if self.address.scheme == DIRECTORY:
            return str(self.address)
        below = self.address.path if self.address.is_bucket else ""
        return f"{self.mount_path}/{below}".rstrip("/")

    @property
    def shell_variables(self) -> dict[str, str]:
        """For a shell on the machine. Hugging Face's home would also share a sign-in."""
        if self.variable == "HF_HOME":
            return {
                "HF_HUB_CACHE": f"{self.directory}/hub",
                "HF_DATASETS_CACHE": f"{self.directory}/datasets",
            }
        return {self.variable: self.directory}


def caches_at(site: Site) -> list[Cache]:
    uv, huggingface = site.uv_cache, site.huggingface_cache
    if site.cloud == LOCAL:
        folder = settings.GPUPLATFORM_HOME.resolve() / "caches"
        uv, huggingface = str(folder / "uv"), str(folder / "huggingface")
    caches = []
    if address := read_address(uv):
        caches.append(Cache("uv", "UV_CACHE_DIR", "/mnt/uv-cache", address))
    if address := read_address(huggingface):
        caches.append(Cache("Hugging Face", "HF_HOME", "/mnt/huggingface-cache", address))
    return caches


class CachesPolicy(Policy):
    """uv and Hugging Face keep their downloads where the site's next job finds them."""

    name = "caches"

    def apply(self, plan: Plan, submission: Submission) -> Outcome | None:
        if not plan.options:
            return None
        options = []
        for option in plan.options:
            caches = caches_at(plan.site_of(option))
            for cache in caches:
                option = _with_cache(option, cache, plan)
            options.append(_with_shell_variables(option, [c for c in caches if not _has_own(plan, c)]))
        site = plan.site_of(options[0])
        if caches := caches_at(site):
            places = " and ".join(f"{cache.label} at {_shown(cache, site)}" for cache in caches)
            message = f"Shared caches: {places}."
            if own := [cache.variable for cache in caches if _has_own(plan, cache)]:
                message += f" The job's own {' and '.join(own)} stays."
        else:
            message = f"{site.name} has no shared caches, so packages and models are downloaded afresh."
        if tuple(options) == plan.options:
            return passed(message)
        return changed(replace(plan, options=tuple(options)), message)


def _shown(cache: Cache, site: Site) -> str:
    return f"${cache.variable}" if site.cloud == LOCAL else cache.directory


def _sets(plan: Plan, variable: str) -> bool:
    return variable in plan.spec.envs or variable in plan.spec.secrets


def _has_own(plan: Plan, cache: Cache) -> bool:
    """`sky launch` hands our own value back to us."""
    return _sets(plan, cache.variable) and plan.spec.envs.get(cache.variable) != cache.directory


def _with_cache(option: Option, cache: Cache, plan: Plan) -> Option:
    if not _has_own(plan, cache):
        option = option.adding(envs={cache.variable: cache.directory})
        if cache.variable == "HF_HOME" and not _sets(plan, "HF_TOKEN_PATH"):
            # Or `hf auth login` would leave its token in the cache, for every other job to use.
            option = option.adding(envs={"HF_TOKEN_PATH": "~/.cache/huggingface/token"})
    if cache.mount_path in plan.spec.mounts:
        return option
    if cache.address.scheme == VOLUME:
        return _opened(with_volume(option, cache.mount_path, cache.address), cache, plan)
    if cache.address.is_bucket:
        bucket = Mount(str(replace(cache.address, path="")), {"mode": "MOUNT"})
        return option.adding(mounts={cache.mount_path: bucket})
    directory = shlex.quote(cache.directory)
    script = f"mkdir -p {directory}"
    if option.offer.placement.cloud != LOCAL:
        # A Slurm job may not write to /mnt on every cluster. The variable works either way.
        link = cache.mount_path
        script += f" && {{ [ -e {link} ] || ln -sfT {directory} {link} 2>/dev/null; }}"
    return option.adding(before_setup={cache.name: f"{script} || true"})


def _opened(option: Option, cache: Cache, plan: Plan) -> Option:
    """A new volume is root's, and so is what an image that runs as root leaves on it."""
    directory = shlex.quote(cache.directory)
    setup = OPEN_TO_ALL.format(directory=directory)
    if _has_own(plan, cache):
        return option.adding(before_setup={cache.name: setup})
    # Storage may deny root too. The job then does without the cache, and `run` has a shell of its own.
    warning = shlex.quote(f"gpuplatform: {cache.directory} is not writable, so it is not used.")
    check = f"[ -w {directory} ] || {{ echo {warning}; unset {cache.variable}; }}"
    before_run = {cache.name: check} if plan.spec.run else {}
    return option.adding(before_setup={cache.name: f"{setup}\n{check}"}, before_run=before_run)


def _with_shell_variables(option: Option, caches: list[Cache]) -> Option:
    """Not as a Pod's own variables: SkyPilot would install itself through a cache that is not open yet."""
    lines = [
        f"[ ! -w {shlex.quote(cache.directory)} ] || export {name}={shlex.quote(value)}"
        for cache in caches
        for name, value in cache.shell_variables.items()
    ]
    if not lines or option.offer.placement.cloud == LOCAL:
        return option
    return option.adding(before_setup={"shells": FOR_SHELLS.format(lines=shlex.quote("\n".join(lines)))})
