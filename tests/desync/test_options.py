"""`tickwire check --options` takes whatever a game may declare."""

import enum
from dataclasses import dataclass, field

import pytest

import tickwire as tw
from tickwire.model.declaration import spec_of
from tickwire.testing.options import parse_options


class Heading(enum.Enum):
    north = (0, -1)
    south = (0, 1)


class Pace(enum.IntEnum):
    slow = 1
    fast = 2


@dataclass(frozen=True)
class Size:
    width: int = 1
    height: int = 1


@dataclass(frozen=True)
class Options:
    heading: Heading = Heading.north
    pace: Pace | None = None
    size: Size = Size()
    start: tuple[int, Heading] = (0, Heading.north)
    teams: dict[int, tuple[str, ...]] = field(default_factory=dict)


@tw.game(options=Options)
class Race:
    def __init__(self, setup):
        pass

    def step(self, tick):
        pass


def test_enums_are_given_by_name_or_value_and_the_rest_keeps_its_default():
    text = (
        '{"heading": "south", "pace": 2, "size": {"width": 4}, "start": [3, "south"], "teams": {"7": ["a"]}}'
    )
    expected = Options(Heading.south, Pace.fast, Size(4), (3, Heading.south), {7: ("a",)})
    assert repr(parse_options(spec_of(Race), text)) == repr(expected)
    assert parse_options(spec_of(Race), "{}") == Options()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"teams": {"red": []}}', "must be int"),
        ('{"heading": "up"}', "only north, south"),
        ('{"size": {"depth": 1}}', "only width, height"),
        ('{"size": {"width": "wide"}}', r"size\.width must be int"),
        ("[1]", "Write a JSON object"),
        ("{size: 1}", "Write a JSON object"),
    ],
)
def test_what_does_not_fit_is_named(text, message):
    spec = spec_of(Race)
    with pytest.raises(tw.Error, match=message):
        spec.encode_options(parse_options(spec, text))
