"""The submitter's files, from the request to a folder that SkyPilot may read."""

import posixpath
import re
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePosixPath

from gpuplatform.core.problems import Problem, Refusal
from gpuplatform.formats.spelling import shown
from jobs.spec.model import Spec

MAX_BYTES = 20 * 1024 * 1024
MAX_FILES = 1000
LIMITS = f"{MAX_BYTES // 1024**2} MB and {MAX_FILES:,} files"
_MAX_PATH_BYTES = 1024
_MAX_NAME_BYTES = 255
MAX_DEPTH = 40


def confined(path: str) -> str:
    """Any path as one that stays inside a folder: no drive, root, home or `..`. The folder itself is `.`."""
    below_home = re.sub(r"^(~[^/]*|[A-Za-z]:)(/|$)", "", path.replace("\\", "/"))
    return posixpath.normpath(f"/{below_home}").lstrip("/") or "."


def check_uploads(files: Iterable[tuple[str, bytes]]) -> dict[str, bytes]:
    """The files by their normalised paths. Stops reading as soon as a limit is passed."""
    checked: dict[str, bytes] = {}
    size = 0
    for name, content in files:
        size += len(content)
        check_size(size, len(checked) + 1)
        path = _checked_path(name)
        if path in checked:
            raise _refusal(f"Two attached files are both named {shown(path)}. Keep one.")
        checked[path] = content
    check_paths(checked)
    return checked


def check_size(size: int, count: int) -> None:
    if size > MAX_BYTES or count > MAX_FILES:
        message = f"The attached files are over the limit of {LIMITS}. Put large data in a bucket."
        raise Refusal(Problem("too_large", message, "files"), status=413)


def check_paths(names: Iterable[str]) -> set[str]:
    """The normalised paths, if they can stand together in one folder."""
    paths = {_checked_path(name) for name in names}
    folders = {str(folder) for path in paths for folder in PurePosixPath(path).parents}
    if clashes := paths & folders:
        raise _refusal(f"{shown(min(clashes))} is attached both as a file and as a folder. Keep one.")
    # SkyPilot runs git in a workdir, and git runs the commands that a repository's own settings name.
    for path in map(PurePosixPath, paths):
        objects, shared = str(path.with_name("objects")), str(path.with_name("commondir"))
        is_bare = path.name == "HEAD" and (objects in folders or shared in paths)
        if is_bare or ".git" in str(path).lower().split("/"):
            raise _refusal(f"{shown(str(path))} is part of git's own data. Leave that folder out.")
    return paths


def arranged(files: Mapping[str, bytes], spec: Spec) -> dict[str, bytes]:
    """By the paths at which the spec's task looks for them."""
    moved = {path: f"{spec.workdir}/{path}" for path in spec.loose_files}
    return {moved.get(path, path): content for path, content in files.items()}


def write_uploads(files: Mapping[str, bytes], root: Path) -> None:
    root.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        path = root / confined(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        if content.startswith((b"#!", b"\x7fELF")):  # an upload carries no permissions
            path.chmod(0o755)


def _checked_path(name: str) -> str:
    path = confined(name)
    if re.search("[\0-\x1f\x7f\ud800-\udfff]", name) or path == "." or ".." in re.split(r"[/\\]", name):
        raise _refusal(f"{shown(name)} cannot be a file's name. Use a relative path such as src/train.py.")
    parts = path.encode().split(b"/")
    longest_name = max(map(len, parts))
    if len(path.encode()) > _MAX_PATH_BYTES or len(parts) > MAX_DEPTH or longest_name > _MAX_NAME_BYTES:
        raise _refusal(f"The path {shown(name)} is too long. Shorten it.")
    return path


def _refusal(message: str) -> Refusal:
    return Refusal(Problem("invalid_upload", message, "files"))
