"""What became of one fuzzer, read from its exit status and its log."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Outcome:
    """`problem` is None only if the fuzzer ran to the end of its time."""

    runs: int
    edges: int
    peak_megabytes: int
    problem: str | None
    saved_input: str | None

    @classmethod
    def read(cls, status, log):
        def last(pattern):
            return next(reversed(re.findall(pattern, log, re.MULTILINE)), None)

        problem = None
        if status or not last(r"^Done \d+ runs"):
            problem = (
                last(r"Uncaught Python exception: ===\n(.*)")
                or last(r"ERROR: libFuzzer: (.*)")
                or f"the fuzzer stopped with status {status}"
            )
        return cls(
            int(last(r"number_of_executed_units: (\d+)") or last(r"^#(\d+)") or 0),
            int(last(r" cov: (\d+)") or 0),
            int(last(r"peak_rss_mb: +(\d+)") or 0),
            problem,
            last(r"Test unit written to (.*)") if problem else None,
        )
