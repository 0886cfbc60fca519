"""Which Julia is in use, and whether its packages and settings fit this Python's."""

import importlib
import os
import re
import shutil
from pathlib import Path
from typing import Any

from ... import __version__
from .findings import Findings, output_of, read_file, setting
from .libraries import check_libraries
from .python import CHECKOUT, PACKAGE, installed

Version = tuple[int, ...]

_OLDEST = (1, 10, 0)
_OLDEST_FOR_JULIACALL = (1, 10, 3)  # its own bound; 1.10.1 crashes on import


def check_julia(found: Findings) -> None:
    state = _juliapkg_state()
    julia, version = _check_executable(found, state)
    _check_halves(found)
    if juliacall := installed("juliacall"):
        _check_settings(found)
        _check_project(found, state, juliacall, version)
    if julia is not None:
        # Left to itself, juliapkg picks a Julia that fits Python's OpenSSL.
        named = setting("project") or state.get("override_executable")
        loads_pkg = _python_preference(_project(state)) == "@CondaPkg"
        check_libraries(found, julia, needs_pkg=bool(named) and loads_pkg)


def _project(state: dict[str, Any]) -> Path:
    project = Path(setting("project") or state.get("project", "")).absolute()
    return project.parent if project.suffix == ".toml" else project


def _python_preference(project: Path) -> str:
    """Any other than the default keeps PythonCall from loading CondaPkg, and so Pkg."""
    shared = read_file(project / "Project.toml").get("preferences", {})
    preferences = shared | read_file(project / "LocalPreferences.toml")
    return preferences.get("PythonCall", {}).get("exe", "@CondaPkg")


def _juliapkg_state() -> dict[str, Any]:
    """Its project, its settings and the Julia that it last chose. Asking installs nothing."""
    try:
        from juliapkg import deps, state
    except ImportError:
        return {}
    state.reset_state()
    return {**state.STATE, "chosen": (deps.load_meta() or {}).get("executable")}


def _check_executable(found: Findings, state: dict[str, Any]) -> tuple[Path | None, Version]:
    bindir = os.environ.get("PYTHON_JULIACALL_BINDIR")
    candidates = {
        "PYTHON_JULIACALL_EXE": setting("exe"),
        "PYTHON_JULIACALL_BINDIR": bindir and os.path.join(bindir, "julia"),
        "PYTHON_JULIAPKG_EXE": state.get("override_executable"),
    }
    named, wanted = next((pair for pair in candidates.items() if pair[1]), (None, None))
    path = _past_launcher(shutil.which(wanted or state.get("chosen") or "julia"))
    cure = "Install Julia 1.10.3 or later (with juliaup: `juliaup add release`), and "
    cure += f"point {named} at it." if named else "put it first on PATH."
    if path is None:
        later = "; juliacall downloads one on first use" if installed("juliacall") else ""
        found.fact("Julia", "none", wanted or f"optional{later}")
        if named:
            found.problem(f"{named} leads to {wanted}, which cannot be run.", cure)
        return None, ()
    julia = Path(path)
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


def _past_launcher(path: str | None) -> str | None:
    """juliaup's `julia` installs and updates when run, so juliapkg says what it has installed."""
    real = Path(path or "julia").resolve()
    if real.name != "julialauncher" and not real.with_name("juliaup").exists():
        return path
    finder = importlib.import_module("juliapkg.find_julia") if installed("juliapkg") else None
    return next(iter(finder.ju_find_julia_noinstall() or ()), None) if finder else None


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
    exe = setting("exe") or os.environ.get("PYTHON_JULIACALL_BINDIR")
    project = setting("project")
    if bool(exe) != bool(project):
        found.problem(
            "Only one of PYTHON_JULIACALL_EXE and PYTHON_JULIACALL_PROJECT is set, and juliacall "
            "does not start so.",
            "Set both, or neither. PYTHON_JULIAPKG_EXE chooses a Julia by itself.",
        )
    threads = setting("threads") or os.environ.get("JULIA_NUM_THREADS") or "1"
    if threads.split(",")[0] != "1" and setting("handle_signals") != "yes":
        found.warning(
            f"Julia inside Python gets several threads ({threads}) but no signal handlers, so "
            "threaded Julia code can end in a segmentation fault.",
            "export PYTHON_JULIACALL_HANDLE_SIGNALS=yes (Ctrl-C then no longer raises "
            "KeyboardInterrupt), or export PYTHON_JULIACALL_THREADS=1",
        )


def _check_project(found: Findings, state: dict[str, Any], juliacall: str, julia: Version) -> None:
    project = _project(state)
    names = [f"Manifest-v{julia[0]}.{julia[1]}.toml"] if julia else []
    manifests = (read_file(project / n) for n in [*names, "JuliaManifest.toml", "Manifest.toml"])
    packages = next(filter(None, manifests), {}).get("deps", {})
    pythoncall = _version_in(project, packages.get("PythonCall"))
    found.fact("PythonCall", pythoncall or "none", f"in {project}")
    # Otherwise juliapkg brings the environment up to date whenever juliacall is imported.
    unmanaged = setting("project") or state.get("offline")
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
