"""Runs chosen bugs and prints each verdict."""

import argparse
import textwrap

from bench.causes import WAYS, figures, verdicts
from bench.causes.cases import load


def describe(case, verdict):
    if case.sound:
        return "ALARM" if verdict.caught else "quiet"
    if not verdict.caught:
        return "NOT CAUGHT"
    said = ", then ".join(str(cause_at) for cause_at, _ in verdict.reports)
    return f"named   {said}" if verdict.named else f"MISSED  {said}; marked: {', '.join(verdict.causes)}"


def main():
    parser = argparse.ArgumentParser(prog="python -m bench.causes", description=__doc__)
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help="a game, or part of a bug's name; default: all"
    )
    only = parser.add_mutually_exclusive_group()
    for way in WAYS:
        only.add_argument(f"--{way}", dest="ways", action="store_const", const=[way], help=f"{way} only")
    parser.add_argument("-v", "--verbose", action="store_true", help="print the reports too")
    arguments = parser.parse_args()
    cases = load()
    for name in arguments.names:
        if not any(name in case.name for case in cases):
            parser.error(f"no bug has {name!r} in its name; the names are in bench/causes/*.toml")
    cases = [case for case in cases if any(name in case.name for name in arguments.names or [""])]

    for way in arguments.ways or WAYS:
        results = []
        for case, verdict in verdicts(cases, way):
            results.append((case, verdict))
            print(f"{way:6}{case.name:36}{describe(case, verdict)}", flush=True)
            if arguments.verbose:
                for _, text in verdict.reports:
                    print(textwrap.indent(text, "    "), end="\n\n")
        for figure in figures(way, results):
            print(f"{figure.name}: {figure.value:.3g}{figure.unit} ({figure.note})")


if __name__ == "__main__":
    main()
