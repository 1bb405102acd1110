"""`file_mounts` and `workdir`. A local path means the submitter's files, never the server's."""

import re
from collections.abc import Collection
from pathlib import PurePosixPath
from typing import Any

from gpuplatform.formats.spelling import shown
from gpuplatform.formats.yamlnodes import is_empty
from jobs.spec import schema
from jobs.spec.checker import SpecValue
from jobs.spec.model import Mount, Repository
from jobs.spec.uploads import MAX_DEPTH, confined
from jobs.spec.variables import Variables, expand

# SkyPilot writes paths into shell commands, so each kind is held to characters that are harmless there.
_TARGET = re.compile(r"(?!-)[\w~./@+=,-]+")
_LOCAL = re.compile(r"[^\0-\x1f\x7f\"'`;&|<>*?]+")
_ADDRESS = re.compile(r"^[A-Za-z][\w+.-]+:|^//|://")
_BUCKET = re.compile(
    r"(?:(?:s3|gs|az|r2|cos|oci|nebius|cw|vastdata|hf|volume|dataset)://\w[\w.-]*"
    r"|https://[a-z0-9]+\.blob\.core\.windows\.net/[a-z0-9-]+)(?P<below>/[\w~./@+=,:%-]*)?"
)
_BUCKET_NAME = re.compile(r"[a-z0-9][a-z0-9._-]{1,61}[a-z0-9]")
_GIT_URL = re.compile(r"https?://[\w.-]+(:[0-9]+)?/[\w~./%+-]+", re.ASCII)
_GIT_REF = re.compile(r"\w[\w./+-]*", re.ASCII)
SKY_WORKDIR = "~/sky_workdir"


class PathReader:
    def __init__(self, variables: Variables, uploads: Collection[str] | None) -> None:
        self.variables = variables
        self.files = None if uploads is None else set(uploads)
        self.folders = {str(folder) for path in uploads or () for folder in PurePosixPath(path).parents}
        self.claimed: dict[str, str] = {}  # which written path each upload stands for

    def workdir(self, value: SpecValue) -> str | Repository | None:
        if not value.is_mapping:
            path = self.expanded(value)
            return None if path is None else self.local(value, path, folder=True)
        parts = value.known(schema.REPOSITORY)
        if "url" not in parts:
            value.report("required", "A git workdir needs its url. Add url: https://...")
            return None
        what = "an https:// address with no password; for a private repository, put GIT_TOKEN in secrets"
        url = self.matching(parts["url"], _GIT_URL, what)
        ref = self.matching(parts["ref"], _GIT_REF, "a branch, tag or commit") if "ref" in parts else "HEAD"
        return Repository(url, ref) if url and ref else None

    def mounts(self, value: SpecValue, has_workdir: bool) -> dict[str, Mount]:
        mounts: dict[str, Mount] = {}
        for written, item in value.pairs("/data: s3://bucket/path").items():
            target = self.target(item, written, has_workdir)
            mount = self.long_form(item) if item.is_mapping else Mount(self.source(item) or "")
            if target in mounts:
                item.report("duplicate_key", f"{shown(written)} is mounted twice. Keep one.")
            elif target:
                mounts[target] = mount
                item.lines[f"file_mounts.{target}"] = item.line
        return mounts

    def loose_files(self) -> frozenset[str]:
        """The attached files that no path read so far names, by itself or with its folder."""
        return frozenset(
            path
            for path in self.files or ()
            if self.claimed.keys().isdisjoint([path, *map(str, PurePosixPath(path).parents)])
        )

    def unused_folder(self) -> str:
        name = "workdir"
        while name in self.folders or name in (self.files or ()):
            name += "_"
        return name

    def target(self, value: SpecValue, written: str, has_workdir: bool) -> str | None:
        path = expand(value, written, self.variables)
        if path is None:
            return None
        if not _TARGET.fullmatch(path) or ".." in path.split("/") or path.strip("/.") in ("", "~"):
            message = f"{shown(written)} is no place for a mount. Use a path such as /data, with no spaces."
            value.report("invalid", message)
        elif has_workdir and path.rstrip("/") == SKY_WORKDIR:
            value.report("conflict", f"{SKY_WORKDIR} is where workdir goes. Mount below it, or elsewhere.")
        return path.rstrip("/")

    def source(self, value: SpecValue, folder: bool = False) -> str | None:
        if is_empty(value.node):
            value.report("empty_value", f"{value.field} has no source. Enter a bucket or an attached file.")
            return None
        path = self.expanded(value)
        if path is None or (_BUCKET.fullmatch(path) and ".." not in path.split("/")):
            return path
        return self.local(value, path, folder)

    def long_form(self, value: SpecValue) -> Mount:
        parts = value.known(schema.MOUNT)
        options: dict[str, Any] = {}
        if "name" in parts:
            what = "a bucket's name: 3 to 63 small letters, digits, dots and hyphens"
            options["name"] = self.matching(parts["name"], _BUCKET_NAME, what)
        if "store" in parts:
            options["store"] = parts["store"].choice(schema.MOUNT["store"].values)
        if "persistent" in parts:
            options["persistent"] = parts["persistent"].boolean()
        options["mode"] = parts["mode"].choice(schema.MOUNT["mode"].values) if "mode" in parts else "MOUNT"
        source = self.source(parts["source"], folder=True) if "source" in parts else ""
        bucket = _BUCKET.fullmatch(source or "")
        if source is not None and not bucket and "name" not in parts:
            value.report(
                "empty_value", f"{value.field} needs a bucket. Enter its name, or its address as source."
            )
        elif bucket and "name" in parts:
            parts["name"].report("conflict", "The source already names the bucket. Remove name.")
        elif bucket and _is_part_of_bucket(bucket) and options["mode"] in ("MOUNT", "MOUNT_CACHED"):
            value.report("conflict", "Only a whole bucket can be mounted. Add mode: COPY, or drop the path.")
        return Mount(source or "", options)

    def local(self, value: SpecValue, path: str, folder: bool) -> str | None:
        """The upload that the path stands for; with no uploads to check, the path itself."""
        if _ADDRESS.search(path) or not _LOCAL.fullmatch(path):
            buckets = "" if value.field == "workdir" else "an s3://, gs:// or az:// address, or "
            value.expected(f"{buckets}the path of an attached {'folder' if folder else 'file or folder'}")
            return None
        if self.files is None:
            return path
        # A browser hides where a file came from, so ~/data/a.csv is also found as data/a.csv or a.csv.
        parts = confined(path).split("/")
        endings = ("/".join(parts[start:]) for start in range(len(parts))[-MAX_DEPTH:])
        upload = next((name for name in endings if name in self.files or name in self.folders), None)
        whole = "/".join(parts)
        if upload is None or self.claimed.setdefault(upload, whole) != whole:
            written = shown(value.text() or "")  # With its variables filled in, it may hold a secret.
            message = (
                f"{written} means your own files, and none is attached under that name. Attach it under "
                "Files on the submit page, send it with the spec in the API, or use a bucket."
            )
            value.report("missing_upload", message)
            return None
        if folder and upload not in self.folders:
            value.expected("a folder")
        return upload

    def expanded(self, value: SpecValue) -> str | None:
        return expand(value, value.text(), self.variables)

    def matching(self, value: SpecValue, pattern: re.Pattern[str], what: str) -> str | None:
        text = self.expanded(value)
        if text is not None and not pattern.fullmatch(text):
            value.expected(what)
            return None
        return text


def _is_part_of_bucket(address: re.Match[str]) -> bool:
    return bool((address["below"] or "").strip("/")) and not address[0].startswith(("hf:", "volume:"))
