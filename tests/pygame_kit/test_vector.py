import copy
import operator
import struct
from functools import partial

import numpy as np
import pytest
from xxhash import xxh3_64_hexdigest

import tickwire as tw

pygame = pytest.importorskip("pygame")
from tickwire.pygame import Vector2  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

# The arguments of each method: v is a vector, s a share from 0 to 1, and n a number from -400 to 400.
ARGUMENTS = {
    **dict.fromkeys(["length", "length_squared", "magnitude", "magnitude_squared", "is_normalized"], ""),
    **dict.fromkeys(["normalize", "normalize_ip", "as_polar", "angle", "angle_rad", "copy"], ""),
    **dict.fromkeys(["dot", "cross", "distance_to", "distance_squared_to", "project", "angle_to"], "v"),
    **dict.fromkeys(
        ["reflect", "reflect_ip", "from_polar", "__add__", "__radd__", "__sub__", "__rsub__"], "v"
    ),
    **dict.fromkeys(["rotate", "rotate_ip", "rotate_rad", "rotate_rad_ip", "rotate_ip_rad"], "n"),
    **dict.fromkeys(["scale_to_length", "__truediv__", "__floordiv__", "__rmul__", "__imul__"], "n"),
    **dict.fromkeys(["lerp", "smoothstep", "slerp"], "vs"),
    **dict.fromkeys(["move_towards", "move_towards_ip"], "vn"),
    **dict.fromkeys(["clamp_magnitude", "clamp_magnitude_ip"], "s"),
    "__mul__": "v",
}


def results(kind, name):
    """Every number that 200 seeded calls return, or leave in the vector."""
    rng, found = tw.Random(name), []
    number = partial(rng.uniform, -400, 400)
    makers = {"v": lambda: kind(number(), number()), "s": rng.random, "n": number}
    for _ in range(200):
        vector = makers["v"]()
        member = getattr(vector, name)
        result = member(*(makers[each]() for each in ARGUMENTS[name])) if callable(member) else member
        assert type(result) is kind or not isinstance(result, pygame.Vector2)
        found += [*vector, *([] if result is None else np.ravel(result).tolist())]
    return found


def test_every_method_of_pygame_is_covered():
    own = {name for name in vars(pygame.Vector2) if not name.startswith("__")}
    assert own - set(ARGUMENTS) == {"x", "y", "epsilon", "update", "elementwise"}


@pytest.mark.parametrize("name", [name for name in ARGUMENTS if hasattr(pygame.Vector2, name)])
def test_it_computes_what_pygame_does(name):
    assert results(Vector2, name) == pytest.approx(results(pygame.Vector2, name), rel=1e-9, abs=1e-9)


def test_every_machine_gets_the_same_bits():
    numbers = [number for name in ARGUMENTS for number in results(Vector2, name)]
    numbers += [part for n in range(1, 500) for part in Vector2(n / 7, n).elementwise() ** (n / 99)]
    assert xxh3_64_hexdigest(struct.pack(f"<{len(numbers)}d", *numbers)) == "3ab0d0258143dd01"


@pytest.mark.parametrize(
    "code",
    [
        "V(3, 4).rotate(90), V(3, 4).rotate(-540), V(3, 4).rotate(360 * 9), V(1, 0).angle_to((-1, -1))",
        "V(1, 0).slerp((0, 2), -0.5), V(1, 0).slerp((0, -2), -0.5), V(1, 0).slerp((2, 0), 0.5)",
        "V(3, 4).clamp_magnitude(6, 7), V(3, 4).clamp_magnitude(9), V().move_towards((3, 4), -1)",
        "V(1, 2).move_towards([1, 2], 3), V(1, 2) * (3, 4), (3, 4) * V(1, 2), (5, 5) - V(1, 2), 2 * V(1, 2)",
        "round(V(1.26, 2.5), 1), -V(1, 2), V(1, 2) * True, V(1, 2) * np.float32(0.1)",
        "V(2, 3).elementwise() ** 2, 2 ** V(2, 3).elementwise(), V(2, 3).elementwise() ** V(1, 2).elementwise()",
        "V(2, 3).elementwise() * V(4, 5), V(2, 3) * V(4, 5).elementwise(), 1 / V(2, 4).elementwise()",
        "V(2, 3).elementwise() > 1, V(2, 3).elementwise() == 2, abs(V(-1, 2).elementwise())",
        "V(2, 3) + V(4, 5).elementwise(), V(-5, 5).elementwise() % 3, V(2, 3).elementwise() - V(1, 1).elementwise()",
    ],
)
def test_the_edges_are_those_of_pygame(code):
    ours, theirs = (eval(code, {"V": kind, "np": np}) for kind in (Vector2, pygame.Vector2))
    assert ours == theirs
    assert [type(each) for each in ours] == [
        Vector2 if type(e) is pygame.Vector2 else type(e) for e in theirs
    ]


@pytest.mark.parametrize(
    ("code", "error"),
    [
        *[
            (f"V().{call}", ValueError)
            for call in ("normalize()", "scale_to_length(1)", "clamp_magnitude(1, 2)")
        ],
        *[(f"V(1, 0).{call}((0, 0))", ValueError) for call in ("reflect", "project")],
        *[(f"V(1, 0).slerp({given})", ValueError) for given in ("(0, 0), 0.5", "(-1, 0), 0.5", "(0, 1), 2")],
        ("V(1, 0).lerp((0, 0), 1.5)", ValueError),
        ("V(1, 0).clamp_magnitude(3, 2)", ValueError),
        ("V(-1, 2).elementwise() ** 0.5", ValueError),
        *[(f"V(1, 0).dot({given})", TypeError) for given in ("3", "(1, 2, 3)", "'12'", "None")],
        ("V(1, 0) * None", TypeError),
    ],
)
def test_it_refuses_what_pygame_does(code, error):
    for kind in (pygame.Vector2, Vector2):
        with pytest.raises(error):
            eval(code, {"V": kind})


def test_mixing_it_with_pygames_own_gives_one_of_ours():
    ours, theirs = Vector2(1, 2), pygame.Vector2(5, 7)
    mixed = [
        operate(*pair)
        for operate in (operator.add, operator.sub)
        for pair in ((ours, theirs), (theirs, ours))
    ]
    assert mixed == [(6, 9), (6, 9), (-4, -5), (4, 5)]
    assert {type(each) for each in [*mixed, copy.copy(ours), copy.deepcopy(ours)]} == {Vector2}


def test_a_narrow_numpy_number_does_not_narrow_the_result():
    third = np.float32(1 / 3)
    assert Vector2(0.1, 0.7).dot((third, third)) == 0.1 * float(third) + 0.7 * float(third)


def test_pygame_takes_it_for_a_vector():
    place, screen, box = Vector2(1, 2), pygame.Surface((9, 9)), pygame.Rect(0, 0, 2, 2)
    place.yx = 3, 4
    box.center = place
    assert (box.center, box.collidepoint(place), pygame.Vector2(place)) == ((4, 3), True, (4, 3))
    assert screen.blit(pygame.Surface((1, 1)), place).topleft == (4, 3)
    assert pygame.draw.line(screen, "red", place, place + Vector2(2, 0)) == (4, 3, 3, 1)


@tw.game()
class Chase:
    kind = Vector2

    def __init__(self, setup):
        self.dog = self.leader = self.kind(0.1, -0.0)

    def step(self, tick):
        self.dog += (self.kind(40, 30) - self.dog).normalize()


class DriftingChase(Chase):
    kind = pygame.Vector2


def test_it_is_state_with_no_declaration():
    restored = tw.restore(tw.capture(Chase(None)), Chase)
    assert (type(restored.dog), str(tuple(restored.dog))) == (Vector2, "(0.1, -0.0)")
    assert restored.leader is restored.dog


def test_the_check_passes_it_and_offers_it_in_place_of_pygames_own():
    tw.testing.check(Chase, ticks=5)
    with pytest.raises(AssertionError, match=r"(?s)normalize\(\)\s+rounds.*Arm.*tickwire\.pygame\.Vector2"):
        tw.testing.check(DriftingChase, ticks=5)
