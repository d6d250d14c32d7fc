import pytest

from tests.relay.rig import Lobby


@pytest.fixture(params=["match", "snapshot"])
def lobby(request):
    return Lobby(request.param)
