"""Trying a request again, waiting as its server asks, and telling its faults from a row's."""

import contextlib
import logging
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from email.utils import parsedate_to_datetime
from typing import TypeVar

import datasets
from huggingface_hub.errors import HfHubHTTPError, OfflineModeIsEnabled
from huggingface_hub.utils import httpx, parse_ratelimit_headers

from ..system import abandoning

R = TypeVar("R")

log = logging.getLogger("hfbridge")
_FIRST_WAIT = 0.05  # seconds; it doubles up to the interval that `datasets` is set to
_LONGEST_WAIT = 3600
_LOGGED_TRY = 5  # a fault that lasts so long is an outage
_REFUSALS = (401, 402, 403, 407)
_BLAMED = "the service is at fault, and not the row"

_closed_until: dict[str, float] = {}  # by server; all threads keep to it
_outage_logged: dict[str, float] = {}


def retried(server: str, request: Callable[[], R]) -> R:
    """As often as `datasets` is set to try. The last failure is raised as it is."""
    config, tries = datasets.config, 0
    while True:
        while (rest := _closed_until.get(server, 0) - time.monotonic()) > 0:
            abandoning.pause(rest)
        try:
            return abandoning.blocking(request)
        except Exception as error:
            if not may_pass(error) or (tries := tries + 1) >= config.STREAMING_READ_MAX_RETRIES:
                raise
            if not heed(server, getattr(_reply(error), "headers", None) or {}):
                _back_off(server, error, tries)


def _back_off(server: str, error: Exception, tries: int) -> None:
    config, seconds = datasets.config, _FIRST_WAIT * 2 ** min(tries - 1, 20)
    if status_of(error) == 429:
        return _close(server, min(seconds, config.STREAMING_READ_RATE_LIMIT_RETRY_INTERVAL))
    if tries >= _LOGGED_TRY and time.monotonic() > _outage_logged.get(server, -60) + 60:
        _outage_logged[server] = time.monotonic()
        reason = status_of(error) or type(error).__name__
        most = config.STREAMING_READ_MAX_RETRIES
        log.warning("%s keeps failing (%s); trying up to %d times", server, reason, most)
    abandoning.pause(min(seconds, config.STREAMING_READ_RETRY_INTERVAL))


def heed(server: str, headers: Mapping[str, str]) -> bool:
    """If a reply's headers name a time, send that server nothing before it."""
    limit, after = parse_ratelimit_headers(headers), headers.get("Retry-After", "").strip()
    seconds: float = limit.reset_in_seconds if limit and not limit.remaining else 0
    with contextlib.suppress(ValueError):
        named = int(after) if after.isdigit() else _seconds_until(after)
        seconds = max(seconds, named)
    if seconds > 0:
        _close(server, min(seconds, _LONGEST_WAIT))
    return seconds > 0


def _seconds_until(date: str) -> float:
    return parsedate_to_datetime(date).timestamp() - time.time()


def _close(server: str, seconds: float) -> None:
    now, before = time.monotonic(), _closed_until.get(server, 0)
    _closed_until[server] = max(before, now + seconds)
    if before <= now and seconds >= 1:
        log.warning("%s allows no more requests for now; waiting %.0f s", server, seconds)


def may_pass(error: BaseException) -> bool:
    if (status := status_of(error)) is not None:
        return status in (408, 429) or status >= 500
    broken = (ConnectionError, TimeoutError, httpx.TransportError)
    if aiohttp := sys.modules.get("aiohttp"):  # it is slow to import
        broken += (aiohttp.ClientConnectionError, aiohttp.ClientPayloadError)  # type: ignore[assignment]
    return isinstance(error, broken) and not isinstance(error, OfflineModeIsEnabled)


def blame_service(error: BaseException) -> None:
    """For an error whose type does not tell, such as a bucket's."""
    if not is_fault(error):
        error.add_note(_BLAMED)


def is_fault(error: BaseException) -> bool:
    """Whether the network, the service, the account or the repository is to blame, not the row."""
    return any(
        may_pass(each)
        or isinstance(each, ConnectionError)
        or status_of(each) in _REFUSALS
        or (isinstance(each, HfHubHTTPError) and not is_missing_file(each))
        or _BLAMED in getattr(each, "__notes__", ())
        for each in _chain(error)
    )


def is_missing_file(error: BaseException) -> bool:
    """The Hub also answers 404 for a whole repository or revision."""
    if status_of(error) not in (404, 410):
        return False
    headers = getattr(_reply(error), "headers", None) or {}
    return headers.get("X-Error-Code", "EntryNotFound") == "EntryNotFound"


def status_of(error: BaseException) -> int | None:
    reply = _reply(error)
    status = getattr(reply, "status_code", getattr(reply, "status", None))
    return status if isinstance(status, int) else None


def _reply(error: BaseException) -> object:
    """An error of httpx holds its reply; one of aiohttp has the reply's fields."""
    return getattr(error, "response", error)


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__
