"""Files in the Hub's repositories: where they are, whose token opens them, and their bytes."""

import contextlib
import re
import threading
import time
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from functools import partial
from typing import NamedTuple
from urllib.parse import quote, unquote

import datasets
from huggingface_hub import HfApi, HfFileSystem, constants
from huggingface_hub.errors import HfHubHTTPError
from huggingface_hub.utils import build_hf_headers, get_session, hf_raise_for_status, httpx

from ..system.forks import register_at_fork
from ..upstream.corrections import corrected
from ..upstream.internals import with_hub_options
from .retries import heed, is_missing_file, may_pass, retried

_HUB_PATH = re.compile(r"hf://datasets/([^/@]+/[^/@]+)(?:@(refs/\w+/[^/]+|[^/]+))?/(.*)", re.DOTALL)
_LISTINGS = 4096  # that are kept
_BRANCH_SECONDS = 60  # for which a branch is taken to stay at its commit


class Access(NamedTuple):
    """A token, and the one endpoint that it may be sent to."""

    endpoint: str
    token: str | bool | None = None


class Listed(NamedTuple):
    size: int
    blob: str  # the hash of its content


Tokens = Mapping[str, Access]
# By repository. `datasets` keeps one token for all files of a format: that of the latest load.
tokens: dict[str, Access] = {}
_is_loading = ContextVar("is_loading", default=False)
_listings: dict["HubFile", dict[str, Listed]] = {}  # by folder
_commits: dict["HubFile", tuple[str, float]] = {}  # by branch, with the time at which it was asked
_asking = threading.Lock()


class HubFile(NamedTuple):
    repo: str
    revision: str
    path: str
    access: Access

    def __repr__(self) -> str:
        return self.url  # without the token

    @property
    def url(self) -> str:
        place = f"{self.repo}/resolve/{quote(self.revision, safe='')}/{quote(self.path)}"
        return f"{self.access.endpoint}/datasets/{place}"

    @property
    def is_at_commit(self) -> bool:
        return re.fullmatch("[0-9a-f]{40}", self.revision) is not None

    def at_commit(self) -> "HubFile":
        """The file where its branch is now, which cannot change."""
        if self.is_at_commit:
            return self
        branch, (endpoint, token) = self._replace(path=""), self.access
        with _asking:
            commit, asked = _commits.get(branch, ("", 0))
            if not commit or time.monotonic() > asked + _BRANCH_SECONDS:
                ask = partial(HfApi(endpoint, token).dataset_info, self.repo, expand=["sha"])
                commit = retried(f"{endpoint}/api", partial(ask, revision=self.revision)).sha
                _commits[branch] = commit, time.monotonic()
        return self._replace(revision=commit)

    def listed(self) -> Listed:
        """The file system's own look-up of one file goes through all of its folder."""
        folder = self._replace(path=self.path.rpartition("/")[0])
        if (listing := _listings.get(folder)) is None:
            if len(_listings) >= _LISTINGS:
                _listings.clear()
            listing = _listings[folder] = folder._listing()
        if self.path not in listing:
            raise FileNotFoundError(f"there is no file at {self.url}")
        return listing[self.path]

    def _listing(self) -> dict[str, Listed]:
        files = HfFileSystem(endpoint=self.access.endpoint, token=self.access.token)
        place = f"datasets/{self.repo}@{quote(self.revision, safe='')}/{self.path}".rstrip("/")
        entries = retried(
            f"{self.access.endpoint}/api", lambda: files.ls(place, refresh=not self.is_at_commit)
        )
        return {
            entry["name"].split("/", 3)[3]: Listed(entry["size"], entry["blob_id"])
            for entry in entries
            if entry["type"] == "file"
        }

    def request(self, headers: Mapping[str, str], address: str | None = None) -> httpx.Response:
        """`address` is one that a redirect gave. Once it has expired, the Hub is asked again."""
        if address is not None:
            try:
                return self._request(address, headers)
            except HfHubHTTPError as error:
                if may_pass(error):
                    raise
        try:
            return self._request(self.url, headers)
        except HfHubHTTPError as error:
            if is_missing_file(error):
                raise FileNotFoundError(f"there is no file at {self.url}") from error
            raise

    def _request(self, url: str, headers: Mapping[str, str]) -> httpx.Response:
        endpoint, token = self.access
        is_own = url.startswith(f"{endpoint}/")
        server = endpoint if is_own else httpx.URL(url).netloc.decode()
        # The client drops the token when a redirect leads elsewhere.
        headers = build_hf_headers(token=token if is_own else False) | dict(headers)

        def get() -> httpx.Response:
            timeout = constants.HF_HUB_DOWNLOAD_TIMEOUT
            reply = get_session().get(url, headers=headers, timeout=timeout, follow_redirects=True)
            hf_raise_for_status(reply)
            heed(server, [*reply.history, reply][0].headers)  # it may be the last that is allowed
            return reply

        return retried(server, get)


def on_hub(path: str, access: Access | None = None) -> HubFile | None:
    """Where a path leads to a dataset's repository, as `hf://` or as a URL.

    Without `access`, it has that which its repository was loaded with.
    """
    usual = Access(datasets.config.HF_ENDPOINT)
    if is_url := path.startswith(f"{usual.endpoint}/datasets/") and "/resolve/" in path:
        place = unquote(path.removeprefix(usual.endpoint).partition("?")[0])
        path = "hf:/" + place.replace("/resolve/", "@", 1)
    if not (found := _HUB_PATH.fullmatch(path)):
        return None
    access = access or tokens.get(found[1], usual)
    if is_url and access.endpoint != usual.endpoint:  # a repository of the same name elsewhere
        access = usual
    return HubFile(found[1], unquote(found[2] or "main"), found[3], access)


@contextlib.contextmanager
def loading() -> Iterator[None]:
    """A load uses the token that it is given, and sees the files that a branch has now."""
    _commits.clear()
    for folder in list(_listings):
        if not folder.is_at_commit:
            _listings.pop(folder, None)
    before = _is_loading.set(True)
    try:
        yield
    finally:
        _is_loading.reset(before)


def _own_options(path: str) -> Mapping[str, object]:
    file = on_hub(path)
    return file.access._asdict() if file and file.repo in tokens and not _is_loading.get() else {}


def _new_lock() -> None:
    global _asking
    _asking = threading.Lock()


register_at_fork(after_in_child=_new_lock)
corrected.add(*with_hub_options(_own_options))
