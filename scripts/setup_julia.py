"""Find or install Julia, then build this checkout's Julia environment under .tools.

Runs in the project's venv. Afterwards `scripts/julia` and that venv's juliacall share one Julia,
one depot and one project.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
from importlib.metadata import version
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TOOLS = ROOT / ".tools"
DEPOT = TOOLS / "depot"
PROJECT = TOOLS / "env"
CONDA_JULIA = "julia=1.12.5"


def say(step: str) -> None:
    print(f"==> {step}", flush=True)


def is_usable(julia: str) -> bool:
    answer = subprocess.run([julia, "--version"], capture_output=True, text=True).stdout
    found = re.search(r"(\d+)\.(\d+)", answer)
    return found is not None and (int(found[1]), int(found[2])) >= (1, 10)


def conda_install(prefix: Path, *packages: str) -> bool:
    conda = next(filter(None, map(shutil.which, ["micromamba", "mamba", "conda"])), None)
    if conda is None:
        return False
    say(f"Installing {' and '.join(packages)} from conda-forge (a minute or two)")
    shutil.rmtree(prefix, ignore_errors=True)
    create = [conda, "create", "--yes", "--quiet", "--prefix", str(prefix)]
    channel = ["--override-channels", "--channel", "conda-forge"]
    if failed := subprocess.run([*create, *channel, *packages]).returncode:
        say("conda-forge has none for this system")
    return not failed


def find_julia() -> str:
    if on_path := shutil.which("julia"):
        if is_usable(on_path):
            return on_path
        say(f"{on_path} is not Julia 1.10 or later, so it is left aside")
    prefix = TOOLS / "julia"
    installed = str(prefix / "bin" / "julia")
    if os.path.exists(installed) and is_usable(installed):
        return installed
    if conda_install(prefix, CONDA_JULIA):
        return installed
    say("Installing Julia through juliapkg (a minute or two)")
    from juliapkg.compat import Compat
    from juliapkg.find_julia import find_julia as find_or_download

    executable, _ = find_or_download(Compat.parse("1.10"), prefix=str(prefix), install=True)
    return str(executable)


def reaches_registry(julia: list[str], env: dict[str, str]) -> bool:
    if (DEPOT / "registries" / "Empty").exists():
        return False
    if any((DEPOT / "registries").glob("General*")):
        return True
    say("Looking for Julia's General registry")
    add = [*julia, "-e", 'import Pkg; Pkg.Registry.add("General")']
    with subprocess.Popen(add, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as p:
        try:
            return p.wait(timeout=180) == 0
        except subprocess.TimeoutExpired:
            p.kill()
            return False


def fetch_pythoncall() -> Path:
    """Unpack the source distribution of juliacall, which contains the real PythonCall."""
    release = version("juliacall")
    source = TOOLS / "src" / f"juliacall-{release}"
    if not source.exists():
        say(f"Taking PythonCall {release} from the source distribution of juliacall")
        source.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=TOOLS) as scratch:
            pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps"]
            wanted = ["--no-binary", "juliacall", f"juliacall=={release}", "--dest", scratch]
            subprocess.run([*pip, *wanted], check=True)
            with tarfile.open(next(Path(scratch).glob("*.tar.gz"))) as archive:
                archive.extraction_filter = getattr(tarfile, "data_filter", None)
                archive.extractall(scratch)
            Path(scratch, source.name).rename(source)
    return source


def record(settings: dict[str, str]) -> None:
    """Write the settings where `scripts/julia` and the venv's Python read them."""
    lines = [f"export {name}={shlex.quote(value)}\n" for name, value in settings.items()]
    (TOOLS / "env.sh").write_text("".join(lines))
    # Python runs the import lines of a .pth file at start-up. A user's own choice of Julia wins.
    hook = f"import os; 'PYTHON_JULIACALL_EXE' in os.environ or os.environ.update({settings!r})\n"
    Path(sysconfig.get_path("purelib"), "hfbridge_julia.pth").write_text(hook)


def main() -> None:
    TOOLS.mkdir(exist_ok=True)
    executable = find_julia()
    settings = {
        # The trailing separator keeps Julia's bundled, precompiled standard libraries in reach.
        "JULIA_DEPOT_PATH": f"{DEPOT}{os.pathsep}",
        "JULIA_CONDAPKG_BACKEND": "Null",
        "JULIA_PYTHONCALL_EXE": sys.executable,
        "PYTHON_JULIACALL_EXE": executable,
        "PYTHON_JULIACALL_PROJECT": str(PROJECT),
    }
    env = os.environ | settings
    julia = [executable, "--startup-file=no", f"--project={PROJECT}"]
    if reaches_registry(julia, env):
        say("Installing and precompiling the Julia packages (a few minutes)")
        build = [str(ROOT / "scripts" / "setup_env.jl"), version("juliacall")]
    else:
        say("Julia's registry is out of reach, so set-up takes the offline route")
        build = [str(ROOT / "scripts" / "offline" / "setup.jl"), str(fetch_pythoncall())]
        say("Precompiling the Julia packages (about a minute)")
    # A manifest belongs to the Julia version and the route that wrote it.
    shutil.rmtree(PROJECT, ignore_errors=True)
    PROJECT.mkdir()
    # With this preference PythonCall loads neither CondaPkg nor Pkg. From Julia 1.12, Pkg needs a
    # newer OpenSSL than most Pythons have loaded, and juliacall could not start.
    preference = f"[PythonCall]\nexe = {json.dumps(sys.executable, ensure_ascii=False)}\n"
    (PROJECT / "LocalPreferences.toml").write_text(preference, "utf-8")
    subprocess.run([*julia, *build], env=env, check=True)
    record(settings)


if __name__ == "__main__":
    try:
        main()
    except subprocess.CalledProcessError as failure:
        sys.exit(f"Julia could not be set up: {shlex.join(failure.cmd)} failed")
