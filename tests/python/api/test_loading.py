import http.server
import os
import subprocess
import sys
import threading

import datasets
import pytest

import hfbridge

_TRY = """
import sys, hfbridge
assert "hfbridge.local" not in sys.modules
hfbridge.load_dataset(sys.argv[1])
assert "hfbridge.local" not in sys.modules
for name in sys.argv[2:]:
    try:
        hfbridge.load_dataset(name)
    except (FileNotFoundError, ConnectionError) as error:
        print(repr(str(error)))
"""


class _EmptyHub(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(404)
        self.send_header("X-Error-Code", "RepoNotFound")
        self.send_header("Content-Length", "0")
        self.end_headers()

    do_HEAD = do_GET

    def log_message(self, *args):
        pass


@pytest.mark.parametrize("name", ["nobody/nothing", "no such name!", "./no/such/folder"])
def test_an_unknown_dataset_is_named_offline(name):
    with pytest.raises((FileNotFoundError, ConnectionError)) as caught:
        hfbridge.load_dataset(name)
    assert name.removeprefix("./") in str(caught.value)
    assert len(str(caught.value)) < 250


@pytest.mark.slow
def test_a_hub_without_the_dataset_and_text_without_the_local_readers(tmp_path):
    (tmp_path / "data.txt").write_text("a\n")
    names = ["nobody/nothing", "no such name!"]
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), _EmptyHub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        online = {"HF_HUB_OFFLINE": "0", "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}"}
        online |= {"HF_UPDATE_DOWNLOAD_COUNTS": "0", "no_proxy": "127.0.0.1"}
        command = [sys.executable, "-c", _TRY, str(tmp_path), *names]
        output = subprocess.check_output(command, env=os.environ | online, text=True)
        hub.shutdown()
    for name, message in zip(names, output.splitlines(), strict=True):
        assert name in message
        assert len(message) < 250


def test_a_failed_load_gives_its_cause_and_file(tmp_path):
    (path := tmp_path / "notes.txt").write_bytes(b"caf\xe9\n")
    error = datasets.exceptions.DatasetGenerationError
    with pytest.raises(error, match=r"notes\.txt.*UnicodeDecodeError"):
        hfbridge.load_dataset("text", data_files=str(path))


def test_a_broken_parquet_file_is_named(tmp_path):
    (path := tmp_path / "broken.parquet").write_bytes(b"not Parquet at all")
    with pytest.raises(Exception, match=r"broken\.parquet.*magic bytes"):
        hfbridge.load_dataset("parquet", data_files=str(path))


def test_a_file_in_place_of_a_name_gets_the_right_call(tmp_path):
    (path := tmp_path / "rows.jsonl").write_text("{}")
    with pytest.raises(FileNotFoundError, match=r"load_dataset\('json', data_files=.*rows\.jsonl"):
        hfbridge.load_dataset(path)


def test_joining_side_by_side_keeps_the_stored_values():
    left = hfbridge.Dataset({"a": [0.1, 0.2]}).select([1, 0]).with_format("torch")
    right = hfbridge.Dataset({"b": [1, 2]}).select([1, 0])
    joined = hfbridge.concatenate_datasets([left, right], axis=1)
    assert joined.format["type"] == "torch"
    assert joined.with_format(None)[:] == {"a": [0.2, 0.1], "b": [2, 1]}
