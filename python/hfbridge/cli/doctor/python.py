"""This Python, its packages and image kernels, and whether Julia can load it."""

import os
import platform
import shutil
import sys
import sysconfig
from importlib import metadata
from itertools import product
from pathlib import Path

from packaging.requirements import Requirement

from ... import __version__
from ...media import pool
from ...media.images import native
from .findings import Findings, read_file

PACKAGE = Path(__file__).parents[2]
CHECKOUT = PACKAGE.parents[1]  # if this is no installed wheel
_EXTRAS = ("torch", "juliacall", "audio")


def check_python(found: Findings) -> None:
    found.fact("hfbridge", __version__, PACKAGE)
    found.fact("Python", platform.python_version(), sys.executable)
    for requirement, extra in _requirements():
        _check_package(found, requirement, extra)


def check_embedding(found: Findings) -> None:
    _check_libpython(found)
    _check_julias_python(found)


def check_kernels(found: Findings) -> None:
    try:
        found.fact("image kernels", *native.summary())
        found.fact("decoding threads", str(pool.size()))
    except ValueError as error:
        found.problem(f"{error}.", "Unset it.")


def installed(name: str) -> str | None:
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return None


def _requirements() -> list[tuple[Requirement, str | None]]:
    """Each with the extra that brings it. The copy inside the Julia package has no metadata."""
    project = read_file(CHECKOUT / "pyproject.toml").get("project", {})
    if project.get("name") == "hfbridge":
        extras = project["optional-dependencies"]
        groups = {None: project["dependencies"]} | {extra: extras[extra] for extra in _EXTRAS}
        return [(Requirement(line), extra) for extra, lines in groups.items() for line in lines]
    found: dict[Requirement, str | None] = {}
    for extra, each in product(
        (None, *_EXTRAS), map(Requirement, metadata.requires("hfbridge") or ())
    ):
        if each.marker is None or each.marker.evaluate({"extra": extra or ""}):
            found.setdefault(each, extra)
    return list(found.items())


def _check_package(found: Findings, requirement: Requirement, extra: str | None) -> None:
    name, bounds, version = requirement.name, requirement.specifier, installed(requirement.name)
    cure = f'{sys.executable} -m pip install "{name}{bounds}"'
    found.fact(name, version or "none", f"optional: the [{extra}] extra" if extra else "")
    if version is None and extra is None:
        found.problem(f"{name} is not installed.", cure)
    elif version is not None and not bounds.contains(version, prereleases=True):
        found.problem(f"{name} is {version}, but hfbridge needs {bounds}.", cure)


def _check_libpython(found: Findings) -> None:
    if named := os.environ.get("JULIA_PYTHONCALL_LIB"):
        found.fact("libpython", "named", named)
        if os.sep in named and not os.path.isfile(named):
            found.problem(
                f"JULIA_PYTHONCALL_LIB names {named}, which does not exist.",
                "Unset it, or set it to this Python's shared library.",
            )
    elif library := _libpython():
        found.fact("libpython", "shared", library)
    else:
        found.fact("libpython", "none")
        found.warning(
            "This Python has no shared library, so a Julia program cannot load it. Julia inside "
            "Python (juliacall) is not affected.",
            "Install the system's libpython package, use a Python from conda-forge or one built "
            "with --enable-shared, or unset JULIA_PYTHONCALL_EXE so that Julia installs its own.",
        )


def _libpython() -> Path | None:
    # Py_ENABLE_SHARED does not tell: conda's Python is static, and has the library beside it.
    variable, version = sysconfig.get_config_var, sysconfig.get_python_version()
    folders = [variable("LIBDIR"), variable("LIBPL"), os.path.join(sys.base_prefix, "lib")]
    folders.append(os.path.join(variable("LIBDIR") or "", variable("MULTIARCH") or ""))
    patterns = [f"libpython{version}*.so*", f"libpython{version}*.dylib"]
    files = (f for folder in folders if folder for p in patterns for f in Path(folder).glob(p))
    return next((file for file in files if file.is_file()), None)


def _check_julias_python(found: Findings) -> None:
    named = os.environ.get("JULIA_PYTHONCALL_EXE", "")
    use_this_one = f"export JULIA_PYTHONCALL_EXE={sys.executable}"
    if named in ("", "@CondaPkg"):
        if os.environ.get("JULIA_CONDAPKG_BACKEND") != "Null":
            found.fact("Julia's Python", "its own", "CondaPkg installs it on first use")
            return
        named, source = "python", "JULIA_CONDAPKG_BACKEND=Null"
    elif named.startswith("@") or (os.sep in named and not os.path.isabs(named)):
        found.fact("Julia's Python", "not checked", f"{named}, which depends on the Julia project")
        return
    else:
        source = "JULIA_PYTHONCALL_EXE"
    path = shutil.which(named)
    if path is None:
        found.fact("Julia's Python", "none", named)
        found.problem(f"{source} makes Julia use {named}, which cannot be run.", use_this_one)
    elif _is_this_python(Path(path)):
        found.fact("Julia's Python", "this one", path)
    else:
        found.fact("Julia's Python", "another", path)
        found.warning(
            f"{source} makes Julia use {path}, so Julia does not see the packages listed here.",
            f"Check that one with `{path} -m hfbridge doctor`, or: {use_this_one}",
        )


def _is_this_python(path: Path) -> bool:
    """Virtual environments link to one binary, but each has its own packages."""

    def identity(python: Path) -> tuple[Path, Path | None]:
        prefix = python.parent.parent
        return python.resolve(), prefix.resolve() if (prefix / "pyvenv.cfg").exists() else None

    return identity(path) == identity(Path(sys.executable))
