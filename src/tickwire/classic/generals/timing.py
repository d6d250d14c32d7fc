"""When a command executes: the execution frame, and the run-ahead that the packet router chooses."""

import struct
from collections.abc import Iterable
from dataclasses import dataclass

from tickwire.base.errors import ArgumentError
from tickwire.classic.generals.commands import RunAheadMetrics

MIN_RUN_AHEAD, MAX_RUN_AHEAD = 10, 64
_LEAST_FRAME_RATE = 5
_FULL_FRAME_RATE = 30
# Far past any latency that changes the result, and well within a 32-bit float.
_ENDLESS_SECONDS = 1e6


@dataclass(frozen=True)
class RunAheadPlan:
    """What the packet router announces: the `run_ahead` in frames, and the `frame_rate`.

    The player in `slowest_slot` is given `slowest_frame_rate` instead. It is a little higher, so that they
    can show that they have recovered.
    """

    run_ahead: int
    frame_rate: int
    slowest_slot: int
    slowest_frame_rate: int


def execution_frame(logic_frame: int, run_ahead: int, last: int = 29) -> int:
    """The frame to stamp on a command that is given on `logic_frame`, which is `run_ahead` frames later.

    `last` is the previous result, which it never falls below.
    """
    return max(logic_frame + run_ahead, last)


def plan_run_ahead(
    metrics: Iterable[RunAheadMetrics], frame_rate: int, *, slack_percent: int = 10, fps_limit: int = 30
) -> RunAheadPlan:
    """What the router announces, given each player's latest `metrics` and the current `frame_rate`.

    `slack_percent` is added to the run-ahead that the latencies need, and `fps_limit` caps the frame rate.
    """
    reports = list(metrics)
    if not reports or not all(report.latency_seconds >= 0 for report in reports):
        raise ArgumentError(
            "plan_run_ahead needs the metrics of one or more players, with latencies of 0 or more"
        )
    slowest = min(reports, key=lambda report: (report.fps, report.slot))
    fps = frame_rate if frame_rate * 9 // 10 <= slowest.fps < frame_rate else slowest.fps
    fps = min(max(fps, _LEAST_FRAME_RATE), fps_limit)
    two_highest = sorted(report.latency_seconds for report in reports)[-2:]
    frames = int(_single_precision(sum(map(_single_precision, two_highest))) / 2 * fps)
    run_ahead = min(max(frames + frames * slack_percent // 100, MIN_RUN_AHEAD), MAX_RUN_AHEAD)
    return RunAheadPlan(run_ahead, fps, slowest.slot, min(_FULL_FRAME_RATE, max(fps + 1, fps * 11 // 10)))


def _single_precision(seconds: float) -> float:
    return float(struct.unpack("f", struct.pack("f", min(seconds, _ENDLESS_SECONDS)))[0])
