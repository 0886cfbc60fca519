"""Installing the image kernels, and the notice where they are missing."""

import os
import subprocess
import sys
import venv
import warnings
from pathlib import Path

import media
import pytest

from hfbridge import Dataset
from hfbridge.cli import kernels, main
from hfbridge.media.images import native

CODECS = Path(__file__).parents[3] / ".tools" / "codecs"


@pytest.fixture
def without_kernels(monkeypatch):
    monkeypatch.setattr(native, "_load", lambda: (None, "hfbridge-native is not installed"))
    monkeypatch.setattr(native, "_SLOW_SECONDS", 1e-9)
    monkeypatch.setattr(native, "_seconds_without", 0.0)


def notices():
    files = [media.encode(media.pixels(4, 4), "JPEG")] * 4
    ds = Dataset(media.files(files)).with_images("x", store=False)
    with warnings.catch_warnings(record=True, action="always") as caught:
        ds[:2], ds[2:]
    return [str(each.message) for each in caught]


def test_missing_kernels_are_named_once(without_kernels, monkeypatch):
    monkeypatch.setenv("HFBRIDGE_KERNELS", "off")
    assert notices() == []
    monkeypatch.delenv("HFBRIDGE_KERNELS")
    (notice,) = notices()
    assert "hfbridge install-kernels" in notice and "install_kernels()" in notice


def test_without_a_compiler_the_cure_is_given(monkeypatch, tmp_path, capsys):
    monkeypatch.delenv("CC", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    monkeypatch.setattr(sys, "executable", str(tmp_path / "python"))
    assert main(["install-kernels"]) == 1
    assert "apt install gcc" in capsys.readouterr().err


@pytest.mark.slow
def test_the_command_installs_them_into_the_python_that_runs_it(tmp_path):
    found = [kernels.Toolchain(["cc"]), kernels.Toolchain(["cc"]).using(CODECS)]
    if (toolchain := next((each for each in found if each.has_codecs), None)) is None:
        pytest.skip("needs a C compiler, libjpeg-turbo and libdeflate")
    pytest.importorskip("hatchling")
    venv.create(tmp_path)
    own = next(tmp_path.glob("lib/python*/site-packages"))
    (own / "ours.pth").write_text("\n".join(filter(os.path.isabs, sys.path)))
    quick = toolchain._replace(compile_flags=[*toolchain.compile_flags, "-O0"])
    # Nothing is fetched: "0" is how pip's variable turns isolation off.
    offline = {"PIP_NO_BUILD_ISOLATION": "0", "PIP_NO_INDEX": "1", "HFBRIDGE_KERNELS": "on"}
    command = [tmp_path / "bin" / "python", "-m", "hfbridge", "install-kernels"]
    said = subprocess.check_output(command, env=os.environ | quick.environment | offline, text=True)
    assert "are in use" in said and (own / "hfbridge_native" / "libhfbridge.so").exists()
