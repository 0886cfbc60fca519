"""A small Hub on this machine, for tests and benchmarks. It serves folders, and notes each request.

A repository is the folder `<root>/<owner>/<name>`. One whose name starts with "private" needs the
token "token-<name>".
"""

import hashlib
import json
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qs, unquote, urlsplit

ROUTE = re.compile(
    r"(?:/api)?/datasets/(?P<repo>[^/]+/[^/]+)(?:/(?P<verb>[a-z-]+)/[^/]+/?(?P<path>.*))?"
)


class Request(NamedTuple):
    method: str
    verb: str  # "resolve" for a file
    repo: str
    path: str
    token: str | None
    size: int  # of the answer


class Hub(ThreadingHTTPServer):
    """`fault(request)` may give a status to answer with, "drop", or "cut" for half an answer."""

    request_queue_size = 256

    def __init__(self, root):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.root, self.url = Path(root), f"http://127.0.0.1:{self.server_port}"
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

    def handle_error(self, request, client_address):
        """Clients hang up, or are killed."""

    def fetched(self, suffix=""):
        """The requests for the content of files."""
        wanted = (r for r in self.log if (r.method, r.verb) == ("GET", "resolve"))
        return [request for request in wanted if request.path.endswith(suffix)]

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
        hub.log.append(request := Request(self.command, verb, repo, path, token, size))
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
                status, headers, body, size = fault, {}, b"", 0
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body[:size])

    do_HEAD = do_POST = do_GET

    def _answer(self, repo, verb, path, token, query, form):
        top, name = self.server.root / repo, repo.partition("/")[2]
        if (
            not name
            or not top.is_dir()
            or (name.startswith("private") and token != f"token-{name}")
        ):
            return 401, {"X-Error-Code": "RepoNotFound"}, b""
        commit, target = _digest(top), top / path

        def entry(each):
            kind, place = "file" if each.is_file() else "directory", str(each.relative_to(top))
            return {"type": kind, "path": place, "size": each.stat().st_size, "oid": _digest(each)}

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
        headers |= {"ETag": f'"{_digest(target)}"', "Accept-Ranges": "bytes"}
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
