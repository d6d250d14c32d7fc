"""Draws lockstep's delay against loss, for four players measured as in `bench.lockstep`, over 60 s a point.

python -m bench.plot_delay docs/images/delay.png
"""

import sys
from statistics import quantiles

from bench.lockstep import play

LOSS_PERCENTS = [0, 2, 5, 10, 15, 20, 25, 30]


def main(path):
    from matplotlib.figure import Figure

    results = [play(4, seconds=60, loss=percent / 100) for percent in LOSS_PERCENTS]
    tails = [
        quantiles([ms for each in result.delays_ms.values() for ms in each], n=20)[-1] for result in results
    ]
    figure = Figure(figsize=(6.4, 3.4), layout="constrained")
    axes = figure.subplots()
    axes.plot(LOSS_PERCENTS, tails, "o-", label="95th percentile")
    axes.plot(LOSS_PERCENTS, [result.delay_ms for result in results], "o-", label="mean")
    axes.axhline(100, color="grey", linestyle=":", label="round trip")
    axes.set(xlabel="Loss each way (%)", ylabel="From send() to execution (ms)", ylim=(0, None))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="lower right")
    figure.savefig(path, dpi=100)


if __name__ == "__main__":
    main(sys.argv[1])
