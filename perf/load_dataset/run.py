"""The loading benchmarks alone. It takes the arguments of perf/run.py."""

import subprocess
import sys
from pathlib import Path

PARTS = "mnist,table,tokens,jpegs,parallel,startup"
everything = Path(__file__).resolve().parents[1] / "run.py"
sys.exit(subprocess.call([sys.executable, everything, "--only", PARTS, *sys.argv[1:]]))
