"""One input, without atheris: `python -m fuzz.repeat TARGET FILE MEGABYTES`."""

import faulthandler
import sys
from pathlib import Path

from fuzz.limits import MAX_INPUT_SECONDS, cap_memory, expose_shortages


def main(name, file, megabytes):
    cap_memory(megabytes)
    expose_shortages()
    from fuzz.targets import TARGETS

    faulthandler.dump_traceback_later(MAX_INPUT_SECONDS, exit=True)
    print("accepted" if TARGETS[name].run(Path(file).read_bytes()) else "refused")


if __name__ == "__main__":
    main(*sys.argv[1:])
