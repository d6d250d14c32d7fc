"""One input, without atheris: `python -m fuzz.repeat TARGET FILE MEGABYTES`."""

import sys
from pathlib import Path

from fuzz.memory import cap_memory


def main(name, file, megabytes):
    cap_memory(megabytes)
    from fuzz.targets import TARGETS

    print("accepted" if TARGETS[name].run(Path(file).read_bytes()) else "refused")


if __name__ == "__main__":
    main(*sys.argv[1:])
