"""Run the benchmarks, and write a report and a chart into build/bench.

Each part runs in a process of its own and saves its figures. The report holds the latest of each.
The exit status is 1 if a part fails, as when contestants disagree; a missed target is only shown.
"""

import argparse
import os
import shlex
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PARTS = ["mnist", "table", "tokens", "jpegs", "photos", "packing", "streams", "cold", "compat"]
PARTS += ["limits", "mixture", "language"]
PARTS += ["trainer", "matrix", "typed", "recipes", "gpu", "parallel", "startup", "torch", "flux"]
PARTS += ["speech", "windows", "wide"]


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data", nargs="?", help="MNIST's Hub name or folder; omit it to run nothing"
    )
    parser.add_argument("--only", default=",".join(PARTS), help="parts to run: %(default)s")
    julia = os.environ.get("BENCH_JULIA") or shlex.quote(str(ROOT / "scripts" / "julia"))
    parser.add_argument("--julia", default=julia, help="Julia's command; BENCH_JULIA sets it too")
    parser.add_argument(
        "--update-docs", action="store_true", help="write the figures into the manual"
    )
    parser.add_argument("--in-process", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := set(options.only.split(",")) - set(PARTS):
        parser.error(f"no part is named {', '.join(sorted(unknown))}; they are {', '.join(PARTS)}")
    return options


def run_part(part: str, data: str, julia: str) -> None:
    import datasets
    import report
    import torch
    from corpus.parts import PARTS as CORPUS
    from flux_mnist.parts import PARTS as TRAINING
    from frameworks.parts import PARTS as FRAMEWORKS
    from gpu.parts import gpu
    from harness import Results
    from load_dataset.parts import PARTS as LOADING
    from model_inputs.parts import PARTS as MODEL_INPUTS
    from photos.parts import photos
    from photos.recipes import recipes
    from sequences.speech import speech
    from sequences.windows import windows

    datasets.disable_progress_bars()
    torch.set_num_threads(1)  # its idle threads spin, and would slow whoever runs next
    results = Results()
    report.forget(part)
    parts = (
        LOADING
        | TRAINING
        | FRAMEWORKS
        | CORPUS
        | MODEL_INPUTS
        | {"photos": photos, "recipes": recipes, "gpu": gpu, "speech": speech, "windows": windows}
    )
    parts[part](results, data, shlex.split(julia))
    report.save(part, results)
    print(report.targets(results.targets), end="\n\n", flush=True)


def main() -> int:
    options = arguments()
    if options.in_process:
        run_part(options.only, options.data, options.julia)
        return 0
    failed = []
    for part in options.only.split(",") if options.data else []:
        print(f"==> {part} (up to a few minutes)", flush=True)
        alone = [options.data, "--only", part, "--julia", options.julia, "--in-process"]
        if subprocess.call([sys.executable, __file__, *alone]):
            failed.append(part)

    import report

    report.write(PARTS, ROOT if options.update_docs and not failed else None)
    if failed:
        print(f"Failed: {', '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
