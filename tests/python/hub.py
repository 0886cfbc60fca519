"""A small Hub on this machine, for tests and benchmarks. It serves folders, and notes each request.

A repository is the folder `<root>/<owner>/<name>`. One whose name starts with "private" needs the
token "token-<name>". Like the real one, it can limit the requests for files, and redirect them to
signed addresses on another host: here, under another name of the same server.
"""

import hashlib
import json
import math
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qs, quote, unquote, urlsplit

ROUTE = re.compile(
    r"(?:/api)?/datasets/(?P<repo>[^/]+/[^/]+)(?:/(?P<verb>[a-z-]+)/[^/]+/?(?P<path>.*))?"
)


class Request(NamedTuple):
    method: str
    verb: str  # "resolve" for a file, and "signed" where that was redirected to
    repo: str
    path: str
    token: str | None
    size: int  # of the answer
    is_range: bool


class Hub(ThreadingHTTPServer):
    """`fault(request)` may give a status to answer with, alone or with headers; or "drop"; or
    "cut" for half an answer.

    `limit` is a number of requests for files, and the seconds of the window that they are allowed
    in. With `redirects`, each gets a signed address, which holds until `signature` is changed.
    """

    request_queue_size = 256

    def __init__(self, root):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.root, self.url = Path(root), f"http://127.0.0.1:{self.server_port}"
        self._lock = threading.Lock()
        self.reset()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *error):
        """It keeps its port, and can serve again."""
        self.shutdown()

    def reset(self):
        self.log, self.delay, self.fault = [], 0, lambda request: None
        self.busy = self.most_busy = 0
        self.limit, self.refused, self._window, self._used = None, 0, 0, 0
        self.redirects, self.signature = False, "a"
        self.commits = 0  # raise it after changing a file

    def admits(self):
        """Whether one more request for a file is within the limit, and the headers that tell."""
        if self.limit is None:
            return True, {}
        allowed, seconds = self.limit
        with self._lock:
            if (now := time.monotonic()) >= self._window:
                self._window, self._used = now + seconds, 0
            self._used += 1
            self.refused += self._used > allowed
            left, wait = max(allowed - self._used, 0), math.ceil(self._window - now)
            return self._used <= allowed, {"RateLimit": f'"resolvers";r={left};t={wait}'}

    def handle_error(self, request, client_address):
        """Clients hang up, or are killed."""

    def fetched(self, suffix=""):
        """The requests for the content of files."""
        verb = "signed" if self.redirects else "resolve"
        wanted = (r for r in self.log if (r.method, r.verb) == ("GET", verb))
        return [request for request in wanted if request.path.endswith(suffix)]

    def counted(self):
        """The requests that count towards a limit: all but those to signed addresses."""
        return [request for request in self.log if request.verb != "signed"]

    def environment(self):
        """For a process that is to use it."""
        off = ["HF_HUB_OFFLINE", "HF_UPDATE_DOWNLOAD_COUNTS"]
        on = ["HF_HUB_DISABLE_TELEMETRY", "HF_HUB_DISABLE_XET", "HF_HUB_DISABLE_IMPLICIT_TOKEN"]
        return {"HF_ENDPOINT": self.url} | dict.fromkeys(off, "0") | dict.fromkeys(on, "1")


def _digest(value):
    return hashlib.sha1(str(value).encode()).hexdigest()


class _Handler(BaseHTTPRequestHandler):
    protocol_version, wbufsize, disable_nagle_algorithm = "HTTP/1.1", -1, True

    def log_message(self, *_):
        pass

    def do_GET(self):
        hub, url = self.server, urlsplit(self.path)
        form = parse_qs(self.rfile.read(int(self.headers.get("Content-Length", 0))).decode())
        found = ROUTE.fullmatch(url.path)
        repo, verb, path = (unquote(part or "") for part in found.groups()) if found else [""] * 3
        token = self.headers.get("Authorization", "").removeprefix("Bearer ") or None
        status, headers, body = self._answer(repo, verb, path, token, url.query, form)
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        size = len(body) * (self.command != "HEAD")
        request = Request(self.command, verb, repo, path, token, size, "Range" in self.headers)
        hub.log.append(request)
        hub.busy += 1
        hub.most_busy = max(hub.most_busy, hub.busy)
        time.sleep(hub.delay)
        hub.busy -= 1
        if fault := hub.fault(request):
            self.close_connection = True
            if fault == "drop":
                return
            size //= 2
            if fault != "cut":
                status, headers = fault if isinstance(fault, tuple) else (fault, {})
                # Or the client may send its next try on this connection, and lose that too.
                headers, body, size = headers | {"Connection": "close"}, b"", 0
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body[:size])

    do_HEAD = do_POST = do_GET

    def _answer(self, repo, verb, path, token, query, form):
        top, name = self.server.root / repo, repo.partition("/")[2]
        if verb == "signed":
            is_valid = query == f"signature={self.server.signature}"
            return self._content(top / path, {}) if is_valid else (403, {}, b"")
        if (
            not name
            or not top.is_dir()
            or (name.startswith("private") and token != f"token-{name}")
        ):
            return 401, {"X-Error-Code": "RepoNotFound"}, b""
        commit, target = _digest((top, self.server.commits)), top / path

        def entry(each):
            kind, place = "file" if each.is_file() else "directory", str(each.relative_to(top))
            size, oid = each.stat().st_size, _digest((each, each.stat().st_mtime_ns))
            return {"type": kind, "path": place, "size": size, "oid": oid}

        if verb in ("", "revision"):
            return 200, {}, {"id": repo, "sha": commit}
        if verb == "paths-info":
            return 200, {}, [entry(top / p) for p in form.get("paths", []) if (top / p).exists()]
        if verb == "tree" and target.is_dir():
            pattern = "**/*" if "recursive=true" in query.lower() else "*"
            return 200, {}, list(map(entry, sorted(target.glob(pattern))))
        headers = {"X-Repo-Commit": commit}
        if verb != "resolve" or not target.is_file():
            return 404, headers | {"X-Error-Code": "EntryNotFound"}, b""
        is_admitted, told = self.server.admits()
        if not is_admitted:
            return 429, told, b""
        if self.server.redirects and self.command == "GET":
            place = f"{repo}/signed/{commit}/{quote(path)}?signature={self.server.signature}"
            host = f"http://localhost:{self.server.server_port}"
            return 302, headers | told | {"Location": f"{host}/datasets/{place}"}, b""
        return self._content(target, headers | told)

    def _content(self, target, headers):
        etag = _digest((target, target.stat().st_mtime_ns))
        headers |= {"ETag": f'"{etag}"', "Accept-Ranges": "bytes"}
        size = target.stat().st_size
        wanted = re.match(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
        if not wanted:
            return 200, headers, target.read_bytes()
        first, last = int(wanted[1]), min(int(wanted[2] or size), size - 1)
        with target.open("rb") as file:
            file.seek(first)
            return (
                206,
                headers | {"Content-Range": f"bytes {first}-{last}/{size}"},
                file.read(last + 1 - first),
            )
