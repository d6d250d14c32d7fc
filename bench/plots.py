"""Draws the plots of docs/benchmarks.md into a folder: python -m bench.plots docs/images

`delay.png` is of four players, measured as in `bench.lockstep`, over 60 s a point. `capture.png` is measured as in
`bench.state`.
"""

import sys
from contextlib import contextmanager
from pathlib import Path
from statistics import quantiles

from bench import state
from bench.lockstep import play

LOSS_PERCENTS = [0, 2, 5, 10, 15, 20, 25, 30]
UNIT_COUNTS = [100, 300, 1000, 3000, 10_000, 30_000]


@contextmanager
def plot(path, **labels):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6.4, 3.4), layout="constrained")
    axes = figure.subplots()
    yield axes
    axes.set(ylim=(0, None), **labels)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(path, dpi=100)


def draw_delay(path):
    results = [play(4, seconds=60, loss=percent / 100) for percent in LOSS_PERCENTS]
    tails = [
        quantiles([ms for each in result.delays_ms.values() for ms in each], n=20)[-1] for result in results
    ]
    with plot(path, xlabel="Loss each way (%)", ylabel="From send() to execution (ms)") as axes:
        axes.plot(LOSS_PERCENTS, tails, "o-", label="95th percentile")
        axes.plot(LOSS_PERCENTS, [result.delay_ms for result in results], "o-", label="mean")
        axes.axhline(100, color="grey", linestyle=":", label="round trip")


def draw_capture(path):
    with plot(path, xlabel="Units", xscale="log", ylabel="Capture and restore, beside pickle") as axes:
        for unit_class, what, _ in state.KINDS:
            ratios = [state.round_trip(state.World(unit_class, count), what).value for count in UNIT_COUNTS]
            axes.plot(UNIT_COUNTS, ratios, "o-", label=what)
        axes.axhline(1, color="grey", linestyle=":", label="pickle")


if __name__ == "__main__":
    draw_delay(Path(sys.argv[1], "delay.png"))
    draw_capture(Path(sys.argv[1], "capture.png"))
