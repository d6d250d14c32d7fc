import pytest

from tickwire.demos import fault
from tickwire.demos.catalog import DEMOS


@pytest.fixture(params=DEMOS)
def demo(request):
    return DEMOS[request.param]


@pytest.fixture(autouse=True)
def no_fault_outlives_its_test():
    yield
    fault.plant(None)
