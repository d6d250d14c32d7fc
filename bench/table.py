"""Prints a topic's figures as rows of a Markdown table."""

from importlib import import_module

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


def print_rows(topic):
    for figure in getattr(import_module(f"bench.{topic}"), "measure", tuple)():
        print("|", " | ".join(row(topic, figure)), "|", flush=True)
