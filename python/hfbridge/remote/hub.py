"""Fetching files from the Hub and the web: with the right token, and with retries."""

import re
import time
import urllib.request
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

import datasets
from huggingface_hub import HfFileSystem, constants
from huggingface_hub.errors import OfflineModeIsEnabled
from huggingface_hub.utils import build_hf_headers, get_session, hf_raise_for_status

from ..upstream.corrections import corrected
from ..upstream.internals import with_token_choice

_HUB_PATH = re.compile(r"hf://datasets/([^/@]+/[^/@]+)(?:@(refs/\w+/[^/]+|[^/]+))?/(.*)", re.DOTALL)
# By name, since each HTTP library has its own and most need not be installed.
_BROKEN_CONNECTIONS = {"ConnectionError", "TimeoutError", "TransportError", "ClientConnectionError"}
_BROKEN_CONNECTIONS |= {"IncompleteRead", "ClientPayloadError", "gaierror", "SSLError"}
_FIRST_WAIT = 0.05  # seconds; it doubles up to the interval that `datasets` is set to

Tokens = Mapping[str, str | bool | None]
# By repository. `datasets` keeps one token for all files of a format: that of the latest load.
tokens: dict[str, str | bool | None] = {}


class HubFile(NamedTuple):
    repo: str
    revision: str
    path: str

    @property
    def url(self) -> str:
        place = f"{self.repo}/resolve/{quote(self.revision, safe='')}/{quote(self.path)}"
        return f"{datasets.config.HF_ENDPOINT}/datasets/{place}"

    def sizes_in_folder(self) -> dict[str, int]:
        """By path. The file system's own look-up of one file goes through all of them."""
        root = f"datasets/{self.repo}@{quote(self.revision, safe='')}"
        files = HfFileSystem(endpoint=datasets.config.HF_ENDPOINT, token=tokens.get(self.repo))
        listed = retried(lambda: files.ls(f"{root}/{self.path}".rpartition("/")[0]))
        return {entry["name"].split("/", 3)[3]: entry["size"] for entry in listed}


def on_hub(path: str) -> HubFile | None:
    """Where a path leads to a dataset's repository, as `hf://` or as a URL."""
    prefix = f"{datasets.config.HF_ENDPOINT}/datasets/"
    if path.startswith(prefix) and "/resolve/" in path:
        place = unquote(path.removeprefix(prefix).partition("?")[0])
        path = "hf://datasets/" + place.replace("/resolve/", "@", 1)
    found = _HUB_PATH.fullmatch(path)
    return found and HubFile(found[1], unquote(found[2] or "main"), found[3])


def is_fetched_here(path: str) -> bool:
    """Others, such as a file in an archive or in a bucket, are opened through `datasets`."""
    return "::" not in path and bool(path.startswith(("http://", "https://")) or on_hub(path))


def fetch(path: str, start: int = 0, stop: int | None = None) -> bytes:
    """The whole file in one request, or the bytes from `start` to `stop`."""
    headers = {} if stop is None else {"Range": f"bytes={start}-{stop - 1}"}
    file, timeout = on_hub(path), constants.HF_HUB_DOWNLOAD_TIMEOUT

    def request() -> tuple[int, bytes]:
        if file is None:
            with urllib.request.urlopen(
                urllib.request.Request(path, headers=headers), timeout=timeout
            ) as reply:
                return reply.status, reply.read()
        signed = build_hf_headers(token=tokens.get(file.repo)) | headers
        reply = get_session().get(file.url, headers=signed, timeout=timeout)
        hf_raise_for_status(reply)
        return reply.status_code, reply.content

    try:
        status, data = retried(request)
    except Exception as error:
        if _status(error) in (404, 410):
            raise FileNotFoundError(f"there is no file at {path}") from error
        raise
    return data if status == 206 else data[start:stop]


def retried(request: Callable[[], Any]) -> Any:
    """As often as `datasets` is set to try. The last failure is raised as it is."""
    config = datasets.config
    for attempt in range(config.STREAMING_READ_MAX_RETRIES - 1):
        try:
            return request()
        except Exception as error:
            if not _may_pass(error):
                raise
            is_limited = _status(error) == 429
            most = getattr(config, f"STREAMING_READ_{'RATE_LIMIT_' * is_limited}RETRY_INTERVAL")
            time.sleep(min(_FIRST_WAIT * 2**attempt, most))
    return request()


def is_fault(error: BaseException) -> bool:
    """Whether the network, the server or a token is to blame, and so not the row."""
    return any(
        _may_pass(each) or isinstance(each, ConnectionError) or _status(each) in (401, 403, 407)
        for each in _chain(error)
    )


def _may_pass(error: BaseException) -> bool:
    if (status := _status(error)) is not None:
        return status in (408, 429) or status >= 500
    if isinstance(error, OfflineModeIsEnabled):
        return False
    reason = getattr(error, "reason", None)  # urllib wraps the socket's error
    names = {kind.__name__ for kind in type(error).__mro__}
    return isinstance(reason, OSError) or bool(names & _BROKEN_CONNECTIONS)


def _status(error: BaseException) -> int | None:
    response = getattr(error, "response", None)
    status = getattr(response, "status_code", getattr(error, "status", None))
    return status if isinstance(status, int) else None


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__


def _own_token(path: str, given: str | bool | None) -> str | bool | None:
    file = on_hub(path)
    return tokens.get(file.repo, given) if file else given


corrected.add(*with_token_choice(_own_token))
