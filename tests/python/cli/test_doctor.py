import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import datasets
import pytest
from juliapkg.deps import META_VERSION
from juliapkg.install_julia import get_short_arch

import hfbridge
from hfbridge.cli import main
from hfbridge.cli.doctor import findings, julia, python

COMPILER = shutil.which("cc")


class Machine:
    """An installation in a folder, with juliacall and no Julia."""

    def __init__(self, root, monkeypatch, capsys):
        self.root, self.patch, self.capsys = root, monkeypatch, capsys
        for name in list(os.environ):
            if "JULIA" in name:
                monkeypatch.delenv(name)
        self.set(PATH=root / "bin", PYTHON_JULIAPKG_PROJECT=root / "env")
        self.package("juliacall", "0.9.37")
        monkeypatch.syspath_prepend(root / "site")

    def set(self, **variables):
        for name, value in variables.items():
            self.patch.setenv(name, str(value))

    def write(self, name, text):
        (path := self.root / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def package(self, name, version):
        self.write(f"site/{name}-0.dist-info/METADATA", f"Name: {name}\nVersion: {version}\n")

    def program(self, name, script):
        (path := self.write(name, f"#!/bin/sh\n{script}\n")).chmod(0o755)
        return path

    def julia(self, version, name="bin/julia"):
        return self.program(name, f"echo julia version {version}")

    def environment(self, **versions):
        entries = (f'[[deps.{name}]]\nversion = "{v}"\n' for name, v in versions.items())
        self.write("env/Manifest.toml", "".join(entries))
        exe = self.julia("1.11.2")
        self.set(PYTHON_JULIACALL_EXE=exe, PYTHON_JULIACALL_PROJECT=self.root / "env")

    def library(self, name, defines=None, needs=None):
        """A shared library that defines one symbol version, or needs that of another."""
        source = "void f(void); void g(void) { f(); }" if needs else "void f(void) {}"
        (path := self.root / "lib" / name).parent.mkdir(parents=True, exist_ok=True)
        command = [COMPILER, "-shared", "-fPIC", "-o", path, self.write("a.c", source)]
        command += [f"-Wl,-soname,{path.name}"]
        if defines:
            command += [f"-Wl,--version-script={self.write('a.map', defines + ' { f; };')}"]
        if needs:
            command += [needs, f"-Wl,-rpath,{needs.parent}"]
        subprocess.run(command, check=True, env={"PATH": f"{Path(COMPILER).parent}:{os.defpath}"})
        return path

    def doctor(self, status):
        assert main(["doctor"]) == status
        out, err = self.capsys.readouterr()
        assert err == ""
        return " ".join(out.split())


@pytest.fixture
def machine(tmp_path, monkeypatch, capsys):
    return Machine(tmp_path, monkeypatch, capsys)


def test_versions_are_listed(machine):
    machine.environment(PythonCall="0.9.37", HuggingFaceDatasets=hfbridge.__version__)
    out = machine.doctor(0)
    assert f"datasets {datasets.__version__} " in out
    assert f"Python {sys.version.split()[0]} {sys.executable}" in out
    assert f"Julia 1.11.2 {machine.root}/bin/julia" in out
    assert "PythonCall 0.9.37" in out


@pytest.mark.slow
def test_nothing_optional_is_imported_or_needed(machine):
    machine.write("site/juliacall.py", "raise SystemExit(99)")
    machine.write("site/juliapkg.py", "raise ImportError")
    machine.set(PYTHONPATH=machine.root / "site", USE_TORCH=0)
    command = [sys.executable, "-S", "-m", "hfbridge", "doctor"]  # no start-up file names a Julia
    paths = os.pathsep.join(filter(None, sys.path))
    done = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | {"PYTHONPATH": paths}, timeout=120
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert "Julia none optional" in " ".join(done.stdout.split())


@pytest.mark.parametrize("from_metadata", [False, True])
def test_a_package_out_of_bounds(machine, from_metadata):
    if from_metadata:
        machine.patch.setattr(python, "CHECKOUT", machine.root)
    machine.package("datasets", "3.6.0")
    machine.package("torch", "2.0.1")
    out = machine.doctor(1)
    assert "problem: datasets is 3.6.0, but hfbridge needs" in out
    assert '-m pip install "torch>=' in out
    assert "2 problems" in out


@pytest.mark.parametrize(
    ("versions", "message"),
    [
        ({"PythonCall": "0.9.30"}, 'Pkg.add(name="PythonCall", version="0.9.37")'),
        ({}, "has no PythonCall"),
        ({"PythonCall": "0.9.37", "HuggingFaceDatasets": "9.0.0"}, "has HuggingFaceDatasets 9.0.0"),
    ],
)
def test_julia_packages_that_do_not_match(machine, versions, message):
    machine.environment(**versions)
    assert message in machine.doctor(1)


def test_an_environment_that_juliapkg_will_update_is_no_problem(machine):
    machine.write("env/Manifest.toml", '[[deps.PythonCall]]\nversion = "0.9.30"\n')
    exe = machine.julia("1.11.5", "fetched/bin/julia")
    machine.write(
        "env/pyjuliapkg/meta.json",
        json.dumps({"meta_version": META_VERSION, "executable": str(exe)}),
    )
    assert "Julia 1.11.5" in machine.doctor(0)


def test_halves_of_different_releases(machine):
    machine.write("julia_package/Project.toml", 'name = "HuggingFaceDatasets"\nversion = "9.0.0"')
    machine.patch.setattr(julia, "PACKAGE", machine.root)
    assert "but its Julia half is 9.0.0" in machine.doctor(1)


@pytest.mark.parametrize(
    ("script", "status", "message"),
    [
        ("echo julia version 1.9.4", 1, "needs 1.10 or later"),
        ("echo julia version 1.10.1", 0, "warning: Julia is 1.10.1, but juliacall needs"),
        ("echo julia version 1.13.0-rc1", 0, "Julia 1.13.0-rc1"),
        ("echo oops >&2; exit 3", 1, "status 3: oops"),
        ("echo hello", 1, "it answered 'hello'"),
    ],
)
def test_julia_executables(machine, script, status, message):
    machine.program("bin/julia", script)
    assert message in machine.doctor(status)


def test_a_julia_that_hangs(machine):
    machine.patch.setattr(findings, "PATIENCE", 0.2)
    machine.program("bin/julia", "trap '' TERM; /bin/sleep 100")
    assert "no answer in 0.2 s" in machine.doctor(1)


def test_the_launcher_of_juliaup_is_never_run(machine):
    launcher = machine.program("bin/julialauncher", f": > {machine.root}/ran")
    launcher.with_name("julia").symlink_to(launcher)
    machine.set(JULIAUP_DEPOT_PATH=machine.root)
    assert "Julia none" in machine.doctor(0)
    machine.julia("1.11.7", "juliaup/julia-1.11.7/bin/julia")
    state = {"InstalledVersions": {f"1.11.7+0.{get_short_arch()}": {"Path": "./julia-1.11.7"}}}
    machine.write("juliaup/juliaup.json", json.dumps(state))
    assert "Julia 1.11.7" in machine.doctor(0)
    assert not (machine.root / "ran").exists()


@pytest.mark.parametrize(
    ("name", "value", "status", "message"),
    [
        ("PYTHON_JULIAPKG_EXE", "{}/gone", 1, "PYTHON_JULIAPKG_EXE leads to"),
        ("PYTHON_JULIACALL_PROJECT", "{}", 1, "Set both, or neither"),
        ("JULIA_PYTHONCALL_EXE", "{}/gone", 1, "which cannot be run"),
        ("JULIA_PYTHONCALL_EXE", "@venv", 0, "Julia's Python not checked"),
        ("JULIA_PYTHONCALL_EXE", sys.executable, 0, "Julia's Python this one"),
        ("JULIA_CONDAPKG_BACKEND", "Null", 1, "makes Julia use python, which cannot be run"),
        ("JULIA_PYTHONCALL_LIB", "{}/gone.so", 1, "which does not exist"),
        ("HFBRIDGE_SCRATCH_DIR", "{}/file/under", 1, "is unwritable (Not a directory)"),
        ("HFBRIDGE_STORE_BYTES", "lots", 1, "HFBRIDGE_STORE_BYTES='lots'"),
    ],
)
def test_settings(machine, name, value, status, message):
    machine.write("file", "")
    machine.set(**{name: value.format(machine.root)})
    assert message in machine.doctor(status)


def test_another_environment_over_the_same_binary_is_another_python(machine):
    machine.write("other/pyvenv.cfg", "")
    (other := machine.root / "other/bin/python").parent.mkdir()
    other.symlink_to(sys.executable)
    machine.set(JULIA_PYTHONCALL_EXE=other)
    assert f"warning: JULIA_PYTHONCALL_EXE makes Julia use {other}" in machine.doctor(0)


def test_threads_need_signal_handlers(machine):
    machine.set(JULIA_NUM_THREADS="auto")
    assert "PYTHON_JULIACALL_HANDLE_SIGNALS=yes" in machine.doctor(0)
    machine.set(PYTHON_JULIACALL_HANDLE_SIGNALS="yes")
    assert "HANDLE_SIGNALS" not in machine.doctor(0)


def test_a_python_without_a_shared_library(machine):
    machine.patch.setattr(sys, "base_prefix", str(machine.root))
    for name in ("LIBDIR", "LIBPL"):
        machine.patch.setitem(sysconfig.get_config_vars(), name, str(machine.root / "lib"))
    machine.write(f"lib/libpython{sysconfig.get_python_version()}.a", "")
    assert "has no shared library" in machine.doctor(0)
    machine.write(f"lib/libpython{sysconfig.get_python_version()}.so.1.0", "")
    assert "has no shared library" not in machine.doctor(0)


def test_a_small_scratch_folder(machine):
    usage = shutil.disk_usage(machine.root)._replace(free=40_000_000)
    machine.patch.setattr(shutil, "disk_usage", lambda _: usage)
    machine.set(HFBRIDGE_SCRATCH_DIR=machine.root / "new")
    assert f"warning: The scratch folder {machine.root}/new has 40 MB free" in machine.doctor(0)
    assert not (machine.root / "new").exists()


@pytest.mark.skipif(sys.platform != "linux" or not COMPILER, reason="needs Linux and a C compiler")
@pytest.mark.slow
def test_shared_libraries_that_clash(machine):
    machine.julia("1.12.0")
    machine.library("libjulia.so")
    assert "cannot be loaded" not in machine.doctor(0)

    cxx = machine.library("julia/libstdc++.so.6", defines="GLIBCXX_99")
    machine.library("julia/libjulia-codegen.so", needs=cxx)
    crypto = machine.library("julia/libcrypto.so.3", defines="OPENSSL_99")
    machine.library("julia/libssl.so.3", needs=crypto)
    out = machine.doctor(1)
    assert "Python's libstdc++ is older than Julia needs" in out
    assert "Julia's libstdc++ is older than Python's packages need" in out
    shares_openssl = "/libcrypto.so.3" in Path("/proc/self/maps").read_text()
    assert ("Python's OpenSSL is older than Julia's" in out) == shares_openssl


@pytest.mark.skipif(sys.platform != "linux" or not COMPILER, reason="needs Linux and a C compiler")
def test_an_old_openssl_stops_juliacall_unless_pythoncall_leaves_pkg_alone(machine):
    if "/libcrypto.so.3" not in Path("/proc/self/maps").read_text():
        pytest.skip("this Python shares no OpenSSL")
    machine.environment(PythonCall="0.9.37")
    machine.library("libjulia.so")
    crypto = machine.library("julia/libcrypto.so.3", defines="OPENSSL_99")
    machine.library("julia/libssl.so.3", needs=crypto)
    assert "so juliacall cannot start" in machine.doctor(1)
    machine.write("env/LocalPreferences.toml", '[PythonCall]\nexe = "python"')
    assert "warning: Python's OpenSSL is older" in machine.doctor(0)
