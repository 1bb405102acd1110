"""The SkyPilot API server. Most routes answer with the id of a request, whose result is fetched apart."""

import base64
import hashlib
import json
import time
from collections.abc import Generator, Mapping, Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import unquote, urlencode, urlsplit

import sky
from sky.server import constants

from jobs.backends.base import BackendError
from jobs.backends.skypilot.connection import Exchange
from jobs.backends.terminal import plain_lines

Record = dict[str, Any]

OWN_USER = "gpuplatform"
CALL_SECONDS = 120.0
STREAM_SECONDS = 3600.0
QUIET_SECONDS = 1.0
SECONDS_TO_CANCEL = 10.0
LONGEST_PAUSE_SECONDS = 600.0
NOT_SKYPILOT = "What answered at SKYPILOT_API_SERVER_ENDPOINT is not SkyPilot."


class Rejected(BackendError):
    """The server answered with an HTTP error."""

    def __init__(self, status: int, body: bytes, was_signed_in: bool = False) -> None:
        self.status, self.body = status, body
        if was_signed_in and status == 401:
            reason = "It refuses our sign-in. Renew SKYPILOT_SERVICE_ACCOUNT_TOKEN if it has expired."
        elif status in (401, 403) or 300 <= status < 400:
            reason = "It wants a service account's token in SKYPILOT_SERVICE_ACCOUNT_TOKEN."
        elif status == 400:
            reason = one_line(body.decode(errors="replace"))
        else:  # other replies may quote the request, with its secrets
            reason = ""
        super().__init__(f"SkyPilot answered with HTTP {status}. {reason}".strip())


class RequestFailed(BackendError):
    """The server ran the request, which raised an exception of this kind."""

    def __init__(self, kind: str, message: str) -> None:
        self.kind = kind
        super().__init__(one_line(message) or kind)


def one_line(text: str, limit: int = 1000) -> str:
    """SkyPilot's message without its terminal codes and line breaks."""
    return " ".join(plain_lines(text.encode(errors="replace")).replace("\0", "").split())[:limit]


def user_id(username: str) -> str:
    return hashlib.sha256(username.encode()).hexdigest()[:8]


def in_workspace_of(record: Record) -> Record:
    """For a call's body. From any other workspace a cancel is skipped in silence, and a stop fails."""
    workspace = record.get("workspace")
    return {"override_skypilot_config": {"active_workspace": workspace}} if workspace else {}


class Server:
    """A worker's threads share it."""

    def __init__(self, endpoint: str, token: str = "") -> None:
        address = urlsplit(endpoint.strip().rstrip("/"))
        self._url = address._replace(netloc=address.netloc.rpartition("@")[2]).geturl()
        self._cancelling: dict[str, float] = {}  # by request, until when it is waited for
        self._headers = {
            "Content-Type": "application/json",
            constants.API_VERSION_HEADER: str(constants.API_VERSION),
            constants.VERSION_HEADER: sky.__version__,
        }
        if token:
            self._headers["Authorization"] = f"Bearer {token.strip()}"
        elif address.username:
            login = f"{unquote(address.username)}:{unquote(address.password or '')}"
            self._headers["Authorization"] = f"Basic {base64.b64encode(login.encode()).decode()}"

    def get(self, path: str, seconds: float = CALL_SECONDS, **query: Any) -> Any:
        return _parsed(self._exchange("GET", path, query, None, seconds)[1])

    def fetch(self, path: str, seconds: float = CALL_SECONDS) -> Any:
        """The result of a GET that answers with the id of a request."""
        request_id, _ = self._exchange("GET", path, {}, None, seconds)
        if not request_id:
            raise BackendError(NOT_SKYPILOT)
        return self.result(request_id, seconds)

    def submit(self, path: str, body: Record, username: str = "", seconds: float = CALL_SECONDS) -> str:
        request_id, _ = self._exchange("POST", path, {}, _request_body(body, username), seconds)
        if not request_id:
            raise BackendError(NOT_SKYPILOT)
        return request_id

    def result(self, request_id: str, seconds: float = CALL_SECONDS) -> Any:
        try:
            request = self.get("/api/get", seconds, request_id=request_id)
        except Rejected as rejection:
            try:
                error = json.loads(json.loads(rejection.body)["detail"]["error"])
                failure = RequestFailed(error["type"], error["message"])
            except (ValueError, LookupError, TypeError):
                raise rejection from None
            raise failure from None
        if request["status"] != "SUCCEEDED":
            raise RequestFailed("Cancelled", "The request was cancelled on the SkyPilot server.")
        return _parsed(request["return_value"])

    def call(self, path: str, seconds: float = CALL_SECONDS, **body: Any) -> Any:
        """Run a read-only request, and cancel it if its result does not come in time."""
        self._wait_for_cancels(seconds)
        request_id = self.submit(path, body, seconds=seconds)
        try:
            return self.result(request_id, seconds)
        except BackendError as error:
            if _may_still_run(error):
                with suppress(BackendError):
                    self._cancelling[self.cancel([request_id])] = time.monotonic() + LONGEST_PAUSE_SECONDS
            raise

    def cancel(self, request_ids: Sequence[str]) -> str:
        body = {"request_ids": list(request_ids), "user_id": None}
        return self.submit("/api/cancel", body, seconds=SECONDS_TO_CANCEL)

    def upload(self, archive: bytes, username: str, seconds: float) -> str:
        """Store a zip file for a launch, and return its id."""
        blob_id = hashlib.sha256(archive).hexdigest()
        user_hash = user_id(username or OWN_USER)
        query = {"user_hash": user_hash, "upload_id": blob_id, "chunk_index": 0, "total_chunks": 1}
        _, reply = self._exchange("POST", "/upload_v2", query, archive, seconds)
        if _parsed(reply).get("status") != "completed":
            raise BackendError("SkyPilot did not store the job's files.")
        return blob_id

    def stream(self, path: str, **body: Any) -> Generator[bytes, None, None]:
        with Exchange(self._url + path, STREAM_SECONDS, first_reply=CALL_SECONDS) as exchange:
            response = exchange.send("POST", self._headers, _request_body(body, ""))
            if response.status != 200:
                raise Rejected(response.status, exchange.read(response), "Authorization" in self._headers)
            yield from exchange.chunks(response, QUIET_SECONDS)

    def _wait_for_cancels(self, seconds: float) -> None:
        """A cancel queues behind its request. Until it has run, more requests only lengthen that queue."""
        for request_id, until in self._cancelling.copy().items():
            try:
                if time.monotonic() < until:
                    self.result(request_id, seconds)
            except BackendError as error:
                if _may_still_run(error):
                    raise
            self._cancelling.pop(request_id, None)

    def _exchange(
        self, method: str, path: str, query: Mapping[str, Any], body: bytes | None, seconds: float
    ) -> tuple[str, bytes]:
        with Exchange(f"{self._url}{path}?{urlencode(query, doseq=True)}", seconds) as exchange:
            response = exchange.send(method, self._headers, body)
            content = exchange.read(response)
        if response.status != 200:
            raise Rejected(response.status, content, "Authorization" in self._headers)
        return response.headers.get("X-Skypilot-Request-ID", ""), content


def _may_still_run(error: BackendError) -> bool:
    """Of a request whose result was asked for. From 502 on, it is a proxy that has given up."""
    return error.status >= 502 if isinstance(error, Rejected) else not isinstance(error, RequestFailed)


def _request_body(body: Record, username: str) -> bytes:
    """Every key that is left out here, the server fills from its own environment."""
    username = username or OWN_USER
    sender = {
        "env_vars": {"SKYPILOT_USER": username, "SKYPILOT_USER_ID": user_id(username)},
        "entrypoint": OWN_USER,
        "entrypoint_command": OWN_USER,
        "using_remote_api_server": True,
        "override_skypilot_config": {},
        "override_skypilot_config_path": None,
    }
    return json.dumps(sender | body).encode()


def _parsed(content: bytes | str) -> Any:
    try:
        return json.loads(content)
    except ValueError:
        raise BackendError(NOT_SKYPILOT) from None
