"""Runs the topics named on the command line, or all, and prints one Markdown table."""

import pkgutil
import sys
from importlib import import_module

import bench
from bench.figures import Skipped


def number(value):
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"


def row(topic, figure):
    if isinstance(figure, Skipped):
        return [topic, figure.name, "skipped", "", "", figure.reason]
    bounds = [("<=", figure.at_most), (">=", figure.at_least)]
    target = ", ".join(f"{sign} {number(bound)}" for sign, bound in bounds if bound is not None)
    verdict = "" if not target else "met" if figure.met else "MISSED"
    return [topic, figure.name, f"{number(figure.value)} {figure.unit}".strip(), target, verdict, figure.note]


def main():
    topics = sys.argv[1:] or [m.name for m in pkgutil.iter_modules(bench.__path__) if m.name != "__main__"]
    print("| Topic | Figure | Measured | Target | | Note |\n|---|---|---|---|---|---|")
    for topic in topics:
        measure = getattr(import_module(f"bench.{topic}"), "measure", tuple)
        for figure in measure():
            print("|", " | ".join(row(topic, figure)), "|", flush=True)


if __name__ == "__main__":
    main()
