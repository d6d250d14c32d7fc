"""Runs the steps that are named, or all. Exits with 1 if any fails."""

import argparse
import shlex
import shutil
import sys

from platforms import match, wheels
from platforms.pythons import PYTHONS

STEPS = ("wheels", *PYTHONS, "match")


def run_tests(python, pytest_arguments):
    python.install()
    options = ["-p", "no:cacheprovider", "-o", f"testpaths={' '.join(python.tests)}"]
    # It runs type checkers, which only `make test` installs.
    options.append("--ignore=tests/docs/test_types.py")
    with python.start("-m", "pytest", *options, *pytest_arguments) as tests:
        tests.stdin.close()
        while output := tests.stdout.read1():
            sys.stdout.buffer.write(output)
            sys.stdout.buffer.flush()
    return tests.returncode == 0


def run_step(step, pytest_arguments):
    print(f"== {step}", flush=True)
    if step in PYTHONS:
        return run_tests(PYTHONS[step], pytest_arguments)
    return wheels.resolve() if step == "wheels" else match.play()


def main():
    parser = argparse.ArgumentParser(prog="python -m platforms", description=__doc__)
    parser.add_argument("steps", nargs="*", help=f"any of: {', '.join(STEPS)}")
    parser.add_argument("--tests", default="", help="arguments for pytest, such as other tests to run")
    options = parser.parse_args()
    steps = options.steps or STEPS
    if unknown := [step for step in steps if step not in STEPS]:
        parser.error(f"there is no step {unknown[0]!r}. Choose among: {', '.join(STEPS)}")
    if set(steps) != {"wheels"} and not shutil.which("micromamba"):
        parser.error("micromamba fetches the other Pythons. Install it, and put it on the PATH.")
    failed = [step for step in steps if not run_step(step, shlex.split(options.tests))]
    print(f"failed: {', '.join(failed)}" if failed else f"passed: {', '.join(steps)}")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
