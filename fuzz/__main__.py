"""Fuzzes each target in a process of its own, under a memory cap. Exits with 1 on any finding."""

import argparse
import importlib.util
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from fuzz.outcome import Outcome
from fuzz.targets import TARGETS
from soak.arguments import positive

ROOT = Path(__file__).resolve().parents[1]
# NumPy's threads would each reserve memory that counts against the cap.
WORKER_ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1", "PYTHONHASHSEED": "0"}


def run_module(module, *arguments, output=None):
    """Its exit status."""
    command = [sys.executable, "-m", module, *map(str, arguments)]
    environment = os.environ | WORKER_ENVIRONMENT
    return subprocess.run(command, cwd=ROOT, env=environment, stdout=output, stderr=output).returncode


def fuzz(name, options):
    folder = options.out.resolve() / name
    folder.mkdir(exist_ok=True)
    with (folder / "log").open("wb") as log:
        status = run_module("fuzz.worker", name, folder, options.seconds, options.memory, output=log)
    return Outcome.read(status, (folder / "log").read_text(errors="replace"))


def summarise(outcomes, out):
    print(f"{'target':<20}{'inputs':>12}{'edges':>8}{'peak MB':>9}  result", flush=True)
    passed = failed = 0
    for name, outcome in outcomes:
        result = ascii(outcome.problem[:200]) if outcome.problem else "ok"
        print(f"{name:<20}{outcome.runs:>12,}{outcome.edges:>8,}{outcome.peak_megabytes:>9,}  {result}")
        if outcome.problem:
            print(f"    Log: {out / name / 'log'}")
        if outcome.saved_input:
            print(f"    Repeat it with: python -m fuzz {name} --input {outcome.saved_input}")
        sys.stdout.flush()
        passed, failed = passed + (not outcome.problem), failed + bool(outcome.problem)
    print(f"{passed} passed, {failed} failed")
    return not failed


def main(arguments=None):
    parser = argparse.ArgumentParser(prog="python -m fuzz", description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=f"any of {', '.join(TARGETS)} (all)")
    parser.add_argument("--seconds", type=positive, default=600, help="for each target (600)")
    parser.add_argument("--jobs", type=positive, default=1, help="how many targets run at once (1)")
    parser.add_argument("--memory", type=positive, default=1024, help="megabytes for each process (1024)")
    parser.add_argument(
        "--out", type=Path, default=Path(".fuzz"), help="for corpora, logs and findings (.fuzz)"
    )
    parser.add_argument("--input", type=Path, help="run one target on this file alone, without atheris")
    options = parser.parse_args(arguments)
    if unknown := [name for name in options.targets if name not in TARGETS]:
        parser.error(f"there is no target {unknown[0]!r}. Choose from {', '.join(TARGETS)}.")
    if options.input:
        if len(options.targets) != 1 or not options.input.is_file():
            parser.error("--input takes a file that exists, and exactly one target")
        # A finding may need the fuzzer's memory cap or hash seed to show again.
        return (
            1 if run_module("fuzz.repeat", *options.targets, options.input.resolve(), options.memory) else 0
        )
    if not importlib.util.find_spec("atheris"):
        parser.error('atheris is missing. Install it with: pip install --editable ".[fuzz]"')
    if not options.out.exists():
        options.out.mkdir(parents=True)
        (options.out / ".gitignore").write_text("*\n")
    names = list(dict.fromkeys(options.targets or TARGETS))
    with ThreadPoolExecutor(options.jobs) as pool:
        outcomes = pool.map(lambda name: fuzz(name, options), names)
        return 0 if summarise(zip(names, outcomes, strict=True), options.out) else 1


if __name__ == "__main__":
    sys.exit(main())
