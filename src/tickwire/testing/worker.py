"""What a fresh process of the check runs. Its job is a file that the check has just written."""

import functools
import gc
import importlib.util
import os
from pathlib import Path
from types import ModuleType

import msgspec

from tickwire.model.declaration import spec_of
from tickwire.testing.importing import import_file
from tickwire.testing.platforms import emulate
from tickwire.testing.processes import Job
from tickwire.testing.reruns import Rerun


def main(job_file: str) -> None:
    job = msgspec.msgpack.decode(Path(job_file).read_bytes(), type=Job)
    emulate(job.variant.traits)
    game_class = functools.reduce(getattr, job.name.split("."), _import(job.module, Path(job.file)))
    rerun = Rerun(spec_of(game_class), job.transcript, job.variant.plan)
    deviation = rerun.compare(
        lambda done: os.truncate(Path(job_file).with_suffix(".progress"), int(100 * done))
    )
    Path(job_file).with_suffix(".result").write_bytes(msgspec.msgpack.encode(deviation))
    # The check waits for this process to exit, so spare it a last collection of all that was imported.
    gc.freeze()


def _import(name: str, file: Path) -> ModuleType:
    try:
        spec = importlib.util.find_spec(name)
    except (ImportError, ValueError):
        spec = None
    if spec and spec.origin and Path(spec.origin).resolve() == file:
        return importlib.import_module(name)
    return import_file(file)
