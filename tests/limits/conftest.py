"""Each test here goes just past a limit on size, nesting or rate, under a cap on memory and on time."""

import sys
from pathlib import Path

import psutil
import pytest

from fuzz.limits import expose_shortages

# Beyond what the process has already.
MARGIN_BYTES = 1 << 30
# Only a hang takes this long, even on an emulated machine.
TIMEOUT_SECONDS = 300


def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.parent == Path(__file__).parent:
            item.add_marker(pytest.mark.timeout(TIMEOUT_SECONDS))


@pytest.fixture(autouse=True)
def capped_memory(monkeypatch):
    expose_shortages(monkeypatch.setattr)
    if sys.platform != "linux":
        yield
        return
    import resource

    before = resource.getrlimit(resource.RLIMIT_AS)
    caps = [psutil.Process().memory_info().vms + MARGIN_BYTES, *before]
    cap_bytes = min(cap for cap in caps if cap != resource.RLIM_INFINITY)
    resource.setrlimit(resource.RLIMIT_AS, (cap_bytes, before[1]))
    yield
    resource.setrlimit(resource.RLIMIT_AS, before)
