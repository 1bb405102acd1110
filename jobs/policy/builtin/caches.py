import shlex
from dataclasses import dataclass, replace

from django.conf import settings

from jobs.catalog.addresses import DIRECTORY, VOLUME, Address, read_address
from jobs.catalog.placement import LOCAL
from jobs.catalog.sites import Site
from jobs.policy.base import Option, Outcome, Plan, Policy, Submission, changed, passed
from jobs.policy.builtin.mounting import with_container, with_volume
from jobs.spec.model import Mount


@dataclass(frozen=True)
class Cache:
    label: str
    variable: str
    mount_path: str
    address: Address

    @property
    def directory(self) -> str:
        """Where the job finds it. SkyPilot mounts whole buckets only."""
        if self.address.scheme == DIRECTORY:
            return str(self.address)
        below = self.address.path if self.address.is_bucket else ""
        return f"{self.mount_path}/{below}".rstrip("/")

    @property
    def shell_variables(self) -> dict[str, str]:
        """For a shell that is opened in a Pod. Hugging Face's home would also share a sign-in."""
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
            for cache in caches_at(plan.site_of(option)):
                option = _with_cache(option, cache, plan)
            options.append(option)
        site = plan.site_of(options[0])
        if caches := caches_at(site):
            places = " and ".join(f"{cache.label} at {_shown(cache, site)}" for cache in caches)
            message = f"Shared caches: {places}."
            if own := [cache.variable for cache in caches if _sets(plan, cache.variable)]:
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


def _with_cache(option: Option, cache: Cache, plan: Plan) -> Option:
    if not _sets(plan, cache.variable):
        option = option.adding(envs={cache.variable: cache.directory})
        if cache.variable == "HF_HOME" and not _sets(plan, "HF_TOKEN_PATH"):
            # Or `hf auth login` would leave its token in the cache, for every other job to use.
            option = option.adding(envs={"HF_TOKEN_PATH": "~/.cache/huggingface/token"})
    if cache.mount_path in plan.spec.mounts:
        return option
    if cache.address.scheme == VOLUME:
        if not _sets(plan, cache.variable):
            variables = [{"name": name, "value": value} for name, value in cache.shell_variables.items()]
            option = with_container(option, {"env": variables})
        return with_volume(option, cache.mount_path, cache.address)
    if cache.address.is_bucket:
        bucket = Mount(str(replace(cache.address, path="")), {"mode": "MOUNT"})
        return option.adding(mounts={cache.mount_path: bucket})
    directory = shlex.quote(cache.directory)
    script = f"mkdir -p {directory}"
    if option.offer.placement.cloud != LOCAL:
        # A Slurm job may not write to /mnt on every cluster. The variable works either way.
        link = cache.mount_path
        script += f" && {{ [ -e {link} ] || ln -sfT {directory} {link} 2>/dev/null; }}"
    name = cache.mount_path.removeprefix("/mnt/")
    return option.adding(before_setup={name: f"{script} || true"})
