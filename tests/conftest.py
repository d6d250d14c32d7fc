import gc
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# No test may fail because the machine is slow, as an emulated one is.
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


def pytest_collection_finish():
    # Or every full collection would walk all the imported modules again.
    gc.freeze()


@pytest.fixture
def shared_data():
    """The folder of outside recordings beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the outside recordings in ../shared/data are absent")
    return folder


@pytest.fixture(autouse=True, scope="session")
def no_player_files_in_the_home_folder(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TICKWIRE_DATA", str(tmp_path_factory.mktemp("players")))
        yield
