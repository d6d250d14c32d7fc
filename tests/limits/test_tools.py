"""`tickwire check` and `tickwire dev`."""

import pytest

from tests.desync.conftest import bytecode_folder, quick_processes  # noqa: F401
from tests.desync.test_check_faults import check  # noqa: F401
from tests.dev.conftest import command  # noqa: F401
from tickwire.cli.commands.dev import MAX_DEV_DELAY_MS, MAX_DEV_LOSS_PERCENT, MAX_WINDOWS
from tickwire.cli.dev.sources import MAX_WATCHED_FOLDERS, Sources
from tickwire.testing.origins import MAX_NEIGHBOURS
from tickwire.testing.probes import MAX_VALUES_KEPT
from tickwire.testing.sources import MAX_OBJECTS_SEARCHED


@pytest.mark.parametrize(
    ("flag", "limit"),
    [("--players", MAX_WINDOWS), ("--delay", MAX_DEV_DELAY_MS), ("--loss", MAX_DEV_LOSS_PERCENT)],
)
def test_a_flag_of_dev_past_its_limit_is_named(command, tmp_path, flag, limit):  # noqa: F811
    (tmp_path / "main.py").touch()
    status, out = command("dev", "main.py", flag, limit + 1)
    assert (status, f"to {limit}, not {limit + 1}" in out) == (2, True)


def test_of_too_many_folders_the_deepest_is_not_watched(tmp_path):
    folders = [
        tmp_path,
        *(tmp_path / str(number) for number in range(MAX_WATCHED_FOLDERS - 1)),
        tmp_path / "0" / "deep",
    ]
    sources = Sources(tmp_path / "main.py")
    for folder in folders:
        folder.mkdir(exist_ok=True)
        (folder / "part.py").touch()
    assert {path.parent for path in sources.changed()} == set(folders[:-1])


def test_a_read_that_is_made_too_often_to_keep_is_still_named(check):  # noqa: F811
    check(step=f"for n in range({MAX_VALUES_KEPT + 1}):\n    self.x = math.sin(t + n)  # fault", ticks=1)


def test_a_loop_over_too_many_sets_to_remember_raises_no_alarm(check):  # noqa: F811
    check(
        step=f"for n in range({MAX_VALUES_KEPT + 1}):\n    for each in {{n, n + 1}}:\n        keep(each)",
        ticks=2,
    )


def test_a_module_of_too_many_objects_to_search_is_still_checked(check):  # noqa: F811
    check(
        f"TABLE = [[] for _ in range({MAX_OBJECTS_SEARCHED + 1})]", step="keep(math.sin(t))  # fault", ticks=2
    )


@pytest.mark.parametrize("past", [0, 1])
def test_only_so_many_files_beside_the_game_are_searched(check, tmp_path, past):  # noqa: F811
    for number in range(MAX_NEIGHBOURS - 1 + past):
        (tmp_path / f"a{number}.py").touch()
    check("ME = 0", step="keep(ME == 0)" + "  # fault" * (not past), main="rules.ME = int(input())", ticks=2)
