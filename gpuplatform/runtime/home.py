"""The directory that holds all embedded state, and who is using it."""

import base64
import fcntl
import hashlib
import json
import os
import re
import secrets
import shutil
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gpuplatform.runtime.terminal import CannotStart

KEY_NAMES = ("GPUPLATFORM_SECRET_KEY", "GPUPLATFORM_ENCRYPTION_KEYS")
# A socket's path holds 103 bytes on macOS and 107 on Linux; the rest is for the socket's own name.
LONGEST_SOCKET_DIRECTORY = 75


@dataclass(frozen=True)
class Home:
    path: Path

    @classmethod
    def from_environment(cls) -> "Home":
        return cls(Path(os.environ.get("GPUPLATFORM_HOME") or "~/.gpuplatform").expanduser().absolute())

    @property
    def stores(self) -> Path:
        return self.path / "stores"

    @property
    def logs(self) -> Path:
        return self.path / "logs"

    @property
    def run(self) -> Path:
        return self.path / "run"

    @property
    def temporary(self) -> Path:
        """For the platform's processes, since local jobs can read /tmp."""
        return self.run / "tmp"

    @property
    def keys_file(self) -> Path:
        return self.path / "keys.json"

    @property
    def lock_file(self) -> Path:
        return self.run / "up.lock"

    @property
    def environment_file(self) -> Path:
        return self.run / "environment.json"

    @property
    def processes_file(self) -> Path:
        return self.run / "processes.json"

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Make the home, and be the only `up` in it. The lock ends with the process, however that ends."""
        try:
            for directory in (self.path, self.stores, self.logs, self.run):
                directory.mkdir(mode=0o700, parents=True, exist_ok=True)
            lock = self.lock_file.open("a")
        except OSError as error:
            raise CannotStart(
                f"Cannot use {self.path} ({error.strerror}). Set GPUPLATFORM_HOME to a directory of yours."
            ) from None
        with lock:
            # Another command may hold the lock for an instant, to see whether `up` runs.
            for _ in range(10):
                if _try_lock(lock.fileno(), fcntl.LOCK_EX):
                    break
                time.sleep(0.05)
            else:
                url = self.running_environment().get("GPUPLATFORM_URL")
                place = f"{self.path}, at {url}" if url else self.path
                raise CannotStart(
                    f"gpuplatform is already running in {place}. "
                    "Stop it first, or set GPUPLATFORM_HOME to another directory."
                )
            self.environment_file.unlink(missing_ok=True)
            shutil.rmtree(self.temporary, ignore_errors=True)
            self.temporary.mkdir(exist_ok=True)
            try:
                yield
            finally:
                self.environment_file.unlink(missing_ok=True)

    def running_environment(self) -> dict[str, str]:
        """The settings of the `up` that runs here now; nothing if none does."""
        try:
            with self.lock_file.open() as lock:
                running = not _try_lock(lock.fileno(), fcntl.LOCK_SH)
            return read_json(self.environment_file) if running else {}
        except OSError:
            return {}

    def keys(self) -> dict[str, str]:
        try:
            keys = read_json(self.keys_file)
            if all(isinstance(key, str) and key for key in keys.values()):
                return keys
        except ValueError:
            pass
        raise CannotStart(
            f"{self.keys_file} is damaged. Restore it from a backup: it unlocks the stored secrets."
        )

    def ensure_keys(self) -> dict[str, str]:
        """Each key from the environment, else from the home, else new and kept in the home."""
        given = {name: os.environ[name] for name in KEY_NAMES if os.environ.get(name)}
        kept = self.keys()
        missing = [name for name in KEY_NAMES if name not in given | kept]
        if missing:
            kept |= {name: base64.urlsafe_b64encode(secrets.token_bytes(32)).decode() for name in missing}
            if "GPUPLATFORM_SECRET_KEY" in missing:
                kept["GPUPLATFORM_SECRET_KEY"] = secrets.token_urlsafe(48)
            write_private_json(self.keys_file, kept)
        return kept | given

    @contextmanager
    def socket_directory(self) -> Iterator[Path]:
        """`stores`, by a name that is short and plain enough for a socket's address."""
        if re.fullmatch(rf"[\w./-]{{1,{LONGEST_SOCKET_DIRECTORY}}}", str(self.stores), re.ASCII):
            yield self.stores
            return
        links = socket_links()
        links.mkdir(mode=0o700, exist_ok=True)
        found = links.lstat()
        if found.st_uid != os.geteuid() or not stat.S_ISDIR(found.st_mode) or found.st_mode & 0o077:
            raise CannotStart(f"{links} is not private to you. Remove it, or use a shorter GPUPLATFORM_HOME.")
        link = links / hashlib.sha256(bytes(self.stores)).hexdigest()[:16]
        link.unlink(missing_ok=True)
        link.symlink_to(self.stores)
        try:
            yield link
        finally:
            link.unlink(missing_ok=True)


def socket_links() -> Path:
    return Path(f"/tmp/gpuplatform-{os.geteuid()}")  # TMPDIR may itself be too long.


def _try_lock(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def read_json(path: Path) -> dict[str, Any]:
    """A missing file reads as empty."""
    try:
        content = json.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return {}
    if not isinstance(content, dict):
        raise ValueError(f"{path} holds no JSON object.")
    return content


def write_private_json(path: Path, content: dict[str, Any]) -> None:
    """For the owner's eyes only, and whole or not at all."""
    draft = path.with_suffix(".new")
    with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
        json.dump(content, file, indent=2)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
