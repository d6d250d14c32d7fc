import pytest


@pytest.fixture
def desk(monkeypatch, tmp_path):
    if not hasattr(pytest.importorskip("pygame").draw, "aacircle"):
        pytest.skip("the kit's screens need pygame-ce")
    from tests.pygame_kit.desk import Desk

    desk = Desk(monkeypatch, tmp_path / "data")
    yield desk
    desk.close()
