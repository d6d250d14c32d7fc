import pytest

import tickwire as tw
from tests.match.table import Table


@pytest.fixture(params=[tw.Lockstep(), tw.Rollback()], ids=["lockstep", "rollback"])
def sync(request):
    return request.param


@pytest.fixture
def table():
    return Table()


@pytest.fixture
def lossy():
    return Table(latency=0.05, jitter=0.01, loss=0.05)
