"""Runs the topics named on the command line, or all, and prints one Markdown table."""

import multiprocessing
import pkgutil
import sys

import bench
from bench.table import print_rows


def main():
    topics = sys.argv[1:] or [m.name for m in pkgutil.iter_modules(bench.__path__) if m.name != "__main__"]
    print("| Topic | Figure | Measured | Target | | Note |\n|---|---|---|---|---|---|", flush=True)
    failed = []
    for topic in topics:
        # In a new process, since the heap that one topic leaves behind would slow the next.
        process = multiprocessing.get_context("spawn").Process(target=print_rows, args=(topic,))
        process.start()
        process.join()
        if process.exitcode:
            failed.append(topic)
    if failed:
        sys.exit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
