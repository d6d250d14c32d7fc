import enum
from dataclasses import dataclass, field, make_dataclass
from typing import NamedTuple

import pytest
from hypothesis import given
from hypothesis import strategies as st

import tickwire as tw
from tickwire.model.declaration import spec_of


class Stance(enum.IntEnum):
    HOLD = 5
    CHASE = 9


class Modifier(enum.Flag):
    SHIFT = 1
    CONTROL = 2


class Point(NamedTuple):
    x: float
    y: float


@dataclass(frozen=True, slots=True)
class Leg:
    to: Point
    then: "Leg | None" = None


@dataclass
class Order:
    count: int = 0
    speed: float = 0.0
    urgent: bool = False
    label: str = ""
    data: bytes = b""
    stance: Stance = Stance.HOLD
    modifiers: Modifier = Modifier.SHIFT
    units: list[int] = field(default_factory=list)
    span: tuple[int, str] = (0, "")
    path: tuple[Leg, ...] = ()
    costs: dict[tuple[int, int], float | None] = field(default_factory=dict)


@dataclass
class Options:
    size: int = 3


@tw.game(commands=(Order,), options=Options)
class Echo:
    def __init__(self, setup):
        self.options = setup.options
        self.players = setup.players
        self.heard = []

    def step(self, tick):
        self.heard += [order for _, order in tick.commands]
        self.inputs = tick.inputs


def solo(**arguments):
    net = tw.testing.Network()
    session = tw.host(Echo, network=net, **arguments)
    session.update()

    def run():
        net.advance(0.1)
        session.update()
        return session.game

    return session, run


def test_every_kind_of_field_arrives_as_it_was_when_sent():
    def order():
        path = (Leg(Point(1.0, -0.0), Leg(Point(2.0, 3.0))),)
        both = Modifier.SHIFT | Modifier.CONTROL
        return Order(
            -(2**80), 0.1, True, "né", b"\0", Stance.CHASE, both, [3, 1], (1, "a"), path, {(2, 1): None}
        )

    session, run = solo()
    sent = order()
    session.send(sent)
    sent.units.append(99)
    assert tw.diff(run().heard, [order()]) == []


def test_an_int_for_a_float_arrives_as_a_float():
    session, run = solo()
    session.send(Order(speed=2))
    assert repr(run().heard[0].speed) == "2.0"


def test_options_have_defaults_and_a_game_may_keep_what_it_is_given():
    game = solo(name="ann")[1]()
    assert (game.options, game.players, game.inputs) == (Options(3), {0: tw.Player("ann")}, {0: None})
    assert solo(options=Options(9))[1]().options == Options(9)


def endless_leg():
    leg = None
    for _ in range(100):
        leg = Leg(Point(0, 0), leg)
    return leg


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (Order(count=1.0), r"Order\.count must be int, not float"),
        (Order(count=True), "must be int, not bool"),
        (Order(urgent=1), "must be bool"),
        (Order(speed=float("nan")), "finite"),
        (Order(speed=10**400), "finite"),
        (Order(label="\ud800"), "surrogate"),
        (Order(stance=5), "must be Stance"),
        (Order(units=[1, "2"]), r"Order\.units\[1\] must be int"),
        (Order(span=(1,)), "must have 2 items"),
        (Order(path=(Leg(Point(0, float("inf"))),)), r"Order\.path\[0\]\.to\[1\]"),
        (Order(path=(endless_leg(),)), "nested more than"),
        (Order(data=bytes(1 << 20)), "limit is 1 MB"),
        (Options(), "Options is not declared"),
        (Order, "not declared"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_command_that_does_not_fit_is_refused_at_the_call(command, message):
    session, run = solo()
    with pytest.raises(tw.CommandError, match=message):
        session.send(command)
    assert run().heard == []


def test_input_needs_a_declaration():
    with pytest.raises(tw.CommandError, match="input="):
        solo()[0].set_input(Order())


@pytest.mark.parametrize(
    ("declaration", "message"),
    [
        ({"commands": Order}, r"commands=\(Order,\)"),
        ({"commands": (Point,)}, "Add @dataclass"),
        ({"commands": (Order, Order)}, "twice"),
        ({"commands": (make_dataclass("Bad", [("ids", set[int])]),)}, r"Bad\.ids"),
        ({"commands": (make_dataclass("Bad", [("ids", list)]),)}, r"Bad\.ids"),
        ({"commands": (make_dataclass("Bad", [("what", int | str)]),)}, r"Bad\.what"),
        ({"commands": (make_dataclass("Bad", [("what", "Missing")]),)}, "Missing"),
        ({"input": Leg}, r"Leg\.to needs a default"),
        ({"options": make_dataclass("Bad", [("size", int, None)])}, r"default of Bad\.size"),
        ({"replicated": (make_dataclass("Bad", [("units", set[int])]),)}, r"Bad\.units"),
        ({"types": ("pygame",)}, "imported modules"),
        ({"version": 2}, "version="),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_wrong_declaration_fails_at_once(declaration, message):
    with pytest.raises(tw.Error, match=message):
        tw.game(**declaration)


def test_what_is_not_a_game_is_named():
    with pytest.raises(tw.Error, match="step"):
        tw.game()(Options)
    with pytest.raises(tw.Error, match=r"@tw\.game"):
        tw.host(Options)
    with pytest.raises(tw.Error, match="not an instance"):
        tw.host(solo()[1]())


@given(st.integers(0, 200), st.binary(max_size=4), st.integers(0, 4))
def test_damaged_bytes_decode_to_a_valid_command_or_raise_command_error(place, junk, cut):
    codec = spec_of(Echo).commands
    data = codec.encode(Order(units=[1], path=(Leg(Point(1, 2)),), costs={(1, 2): 3.0}))
    place %= len(data)
    try:
        decoded = codec.decode(data[:place] + junk + data[place + cut :])
    except tw.CommandError:
        return
    assert codec.decode(codec.encode(decoded)) == decoded
