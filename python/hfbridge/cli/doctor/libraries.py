"""Shared libraries that Python and Julia each bring, of which one process loads only the first.

Version numbers do not tell whether two copies clash, so a child process loads them and sees.
"""

import json
import re
import sys
from pathlib import Path

from .findings import Findings, output_of
from .python import installed

# Each argument is a library's path or a module's name. It prints the first failure of each.
_LOAD = """
import ctypes, importlib, json, sys
failures = {}
for name in sys.argv[1:]:
    try:
        ctypes.CDLL(name, ctypes.RTLD_GLOBAL) if "/" in name else importlib.import_module(name)
    except (OSError, ImportError) as error:
        failures[name] = str(error)
print(json.dumps(failures))
"""
_LIBSTDCXX = re.compile("GLIBCXX_|CXXABI_")
_MODULES = ("ssl", "pyarrow")  # the first to bring in OpenSSL and libstdc++


def check_libraries(found: Findings, julia: Path, needs_pkg: bool) -> None:
    """`needs_pkg` is whether juliacall loads Pkg, and so Julia's OpenSSL, as it starts."""
    if sys.platform != "linux":  # elsewhere a library is found by its path, and two can coexist
        return
    lib = julia.resolve().parent.parent / "lib"
    if not (lib / "libjulia.so").exists():
        found.fact("shared libraries", "not checked", f"no libjulia.so in {lib}")
        return

    def files(*names: str) -> list[str]:
        return [str(lib / name) for name in names if (lib / name).exists()]

    core = files("libjulia.so", "julia/libjulia-codegen.so")
    _check_python_inside(found, core + files("julia/libcrypto.so.3"))
    if installed("juliacall"):
        _check_julia_inside(found, core + files("julia/libssl.so.3"), needs_pkg)


def _failures(found: Findings, situation: str, *names: str) -> list[str]:
    try:
        printed = output_of(sys.executable, "-P", "-c", _LOAD, *names)
        return list(json.loads(printed.splitlines()[-1]).values())
    except TimeoutError as error:
        found.fact(situation, "not checked", error)
        return []
    except OSError as error:  # Julia's loader ends the process if it fails
        return [str(error)]


def _check_julia_inside(found: Findings, libraries: list[str], needs_pkg: bool) -> None:
    failures = _failures(found, "Julia inside Python", *_MODULES, *libraries)
    if ssl := next((failure for failure in failures if "OPENSSL_" in failure), None):
        older = "Python's OpenSSL is older than Julia's, so"
        cure = "use Julia 1.11 or a Python with OpenSSL 3.5 or later (conda-forge has one)."
        if needs_pkg:
            found.problem(
                f"{older} juliacall cannot start: {ssl}",
                f'Write exe = "{sys.executable}" under [PythonCall] in the LocalPreferences.toml '
                f"of juliacall's Julia project, or {cure}",
            )
        else:
            what = f"{older} Pkg, Downloads and the packages that load them fail inside Python"
            found.warning(f"{what}: {ssl}", f"Install packages from Julia itself, or {cure}")
    if other := next((failure for failure in failures if "OPENSSL_" not in failure), None):
        cure = "Unset LD_LIBRARY_PATH, or reinstall Julia."
        if _LIBSTDCXX.search(other):
            cure = (
                "Python's libstdc++ is older than Julia needs. Import juliacall before hfbridge, "
                "numpy and torch, or use a Python from conda-forge."
            )
        found.problem(f"Julia cannot be loaded after Python's libraries: {other}", cure)


def _check_python_inside(found: Findings, libraries: list[str]) -> None:
    for failure in _failures(found, "Python inside Julia", *libraries, *_MODULES):
        if "OPENSSL_" in failure:
            cure = (
                'Run `using PythonCall; pyimport("ssl")` before loading Pkg or Downloads, or use '
                "a Python whose OpenSSL is no newer than Julia's."
            )
        elif _LIBSTDCXX.search(failure):
            cure = (
                "Julia's libstdc++ is older than Python's packages need. Update Julia, or start "
                "it with LD_PRELOAD set to the libstdc++.so.6 of Python's environment."
            )
        else:
            cure = "Unset LD_LIBRARY_PATH, or reinstall what the message names."
        what = f"Python's packages cannot be loaded after Julia's libraries: {failure}"
        found.warning(what, cure)
