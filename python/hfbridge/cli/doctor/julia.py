"""Which Julia is in use, and whether its packages and settings fit this Python's."""

import os
import re
import shutil
import sys
from pathlib import Path
from typing import Any

from ... import __version__
from .findings import Findings, output_of, read_file, setting
from .python import CHECKOUT, PACKAGE, installed

Version = tuple[int, ...]

_OLDEST = (1, 10, 0)
_OLDEST_FOR_JULIACALL = (1, 10, 3)  # its own bound; 1.10.1 crashes on import


def check_julia(found: Findings) -> Path | None:
    """Returns Julia's executable, if there is one that works."""
    project = _project()
    julia, version = _check_executable(found, project)
    _check_halves(found)
    if juliacall := installed("juliacall"):
        _check_settings(found)
        _check_project(found, project, juliacall, version)
    return julia


def _project() -> Path:
    """The Julia environment that juliacall uses."""
    if named := setting("juliacall", "project") or setting("juliapkg", "project"):
        path = Path(named).absolute()
        return path.parent if path.suffix == ".toml" else path
    if prefix := sys.prefix if sys.prefix != sys.base_prefix else os.environ.get("CONDA_PREFIX"):
        return Path(prefix, "julia_env")
    depot = os.environ.get("JULIA_DEPOT_PATH", "").split(os.pathsep)[0] or "~/.julia"
    return Path(os.path.expanduser(depot), "environments", "pyjuliapkg")


def _named_julia() -> tuple[str, str] | None:
    """The executable that a setting names, and that setting."""
    bindir = os.environ.get("PYTHON_JULIACALL_BINDIR")
    candidates = {
        "PYTHON_JULIACALL_EXE": setting("juliacall", "exe"),
        "PYTHON_JULIACALL_BINDIR": bindir and os.path.join(bindir, "julia"),
        "PYTHON_JULIAPKG_EXE": setting("juliapkg", "exe"),
    }
    return next(((path, source) for source, path in candidates.items() if path), None)


def _check_executable(found: Findings, project: Path) -> tuple[Path | None, Version]:
    install = "Install Julia 1.10.3 or later (with juliaup: `juliaup add release`)"
    if named := _named_julia():
        path, cure = shutil.which(named[0]), f"{install}, and point {named[1]} at it."
        if path is None:
            found.fact("Julia", "none", named[0])
            found.problem(f"{named[1]} leads to {named[0]}, which cannot be run.", cure)
            return None, ()
    else:
        resolved = read_file(project / "pyjuliapkg" / "meta.json").get("executable")
        path = (resolved and shutil.which(resolved)) or shutil.which("julia")
        cure = f"{install}, and put it first on PATH."
    julia = _behind_launcher(Path(path)) if path else None
    if julia is None:
        later = "; juliacall downloads one on first use" if installed("juliacall") else ""
        found.fact("Julia", "none", f"optional{later}")
        return None, ()
    try:
        answer = output_of(str(julia), "--version")
        if not (match := re.search(r"julia version ((\d+)\.(\d+)\.(\d+)\S*)", answer)):
            raise OSError(f"it answered {answer[:60]!r}")
    except OSError as error:
        found.fact("Julia", "broken", julia)
        found.problem(f"`{julia} --version` failed: {error}.", cure)
        return None, ()
    version = tuple(map(int, match.groups()[1:]))
    found.fact("Julia", match[1], julia)
    if version < _OLDEST:
        found.problem(f"Julia is {match[1]}, but HuggingFaceDatasets needs 1.10 or later.", cure)
    elif version < _OLDEST_FOR_JULIACALL and installed("juliacall"):
        report = found.problem if named else found.warning  # unless named, it fetches another
        report(f"Julia is {match[1]}, but juliacall needs 1.10.3 or later.", cure)
    return julia, version


def _behind_launcher(path: Path) -> Path | None:
    """juliaup's `julia` installs and updates when run, so its default is looked up instead."""
    real = path.resolve()
    if real.name != "julialauncher" and not real.with_name("juliaup").exists():
        return path
    home = Path(os.path.expanduser(os.environ.get("JULIAUP_DEPOT_PATH") or "~/.julia"), "juliaup")
    state = read_file(home / "juliaup.json")
    try:
        channel = state["InstalledChannels"][os.environ.get("JULIAUP_CHANNEL") or state["Default"]]
        if "Command" in channel:
            return Path(channel["Command"])
        entry = channel if "Path" in channel else state["InstalledVersions"][channel["Version"]]
        return next((home / entry["Path"]).glob("**/bin/julia"), None)
    except KeyError:
        return None


def _check_halves(found: Findings) -> None:
    carried = PACKAGE / "julia_package"
    root = carried if carried.is_dir() else CHECKOUT
    project = read_file(root / "Project.toml")
    version = project.get("version") if project.get("name") == "HuggingFaceDatasets" else None
    found.fact("Julia half", version or "none", root if version else "")
    cure = "Reinstall hfbridge, so that both halves come from one release."
    if version is None:
        found.warning("This copy of hfbridge lacks its Julia sources.", cure)
    elif version != __version__:
        found.problem(f"hfbridge is {__version__}, but its Julia half is {version}.", cure)


def _check_settings(found: Findings) -> None:
    exe = setting("juliacall", "exe") or os.environ.get("PYTHON_JULIACALL_BINDIR")
    project = setting("juliacall", "project")
    if bool(exe) != bool(project):
        found.problem(
            "Only one of PYTHON_JULIACALL_EXE and PYTHON_JULIACALL_PROJECT is set, and juliacall "
            "does not start so.",
            "Set both, or neither. PYTHON_JULIAPKG_EXE chooses a Julia by itself.",
        )
    threads = setting("juliacall", "threads") or os.environ.get("JULIA_NUM_THREADS") or "1"
    if threads.split(",")[0] != "1" and setting("juliacall", "handle_signals") != "yes":
        found.warning(
            f"Julia inside Python gets several threads ({threads}) but no signal handlers, so "
            "threaded Julia code can end in a segmentation fault.",
            "export PYTHON_JULIACALL_HANDLE_SIGNALS=yes (Ctrl-C then no longer raises "
            "KeyboardInterrupt), or export PYTHON_JULIACALL_THREADS=1",
        )


def _check_project(found: Findings, project: Path, juliacall: str, julia: Version) -> None:
    names = [f"Manifest-v{julia[0]}.{julia[1]}.toml"] if julia else []
    manifests = (read_file(project / n) for n in [*names, "JuliaManifest.toml", "Manifest.toml"])
    packages = next(filter(None, manifests), {}).get("deps", {})
    pythoncall = _version_in(project, packages.get("PythonCall"))
    found.fact("PythonCall", pythoncall or "none", f"in {project}")
    # Otherwise juliapkg brings the environment up to date whenever juliacall is imported.
    unmanaged = setting("juliacall", "project") or setting("juliapkg", "offline") == "yes"
    if pythoncall != juliacall and unmanaged:
        found.problem(
            f"juliacall is {juliacall}, but {project} has "
            f"{f'PythonCall {pythoncall}' if pythoncall else 'no PythonCall'}. They must be equal.",
            f"julia --project={project} -e "
            f"""'using Pkg; Pkg.add(name="PythonCall", version="{juliacall}")'""",
        )
    if ours := _version_in(project, packages.get("HuggingFaceDatasets")):
        found.fact("HuggingFaceDatasets", ours, f"in {project}")
        if ours != __version__:
            found.problem(
                f"hfbridge is {__version__}, but {project} has HuggingFaceDatasets {ours}.",
                "Update the older one, or let hfbridge use the copy that it carries: julia "
                f"""--project={project} -e 'using Pkg; Pkg.rm("HuggingFaceDatasets")'""",
            )


def _version_in(project: Path, entries: list[dict[str, Any]] | None) -> str | None:
    if not entries:
        return None
    entry = entries[0]
    if "path" in entry:  # a developed package can change without its manifest
        entry = read_file(project / entry["path"] / "Project.toml")
    return entry.get("version")
