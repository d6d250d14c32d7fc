import pytest

import tickwire as tw


def test_it_has_every_method_of_set():
    assert {name for name in dir(set) if name[0] != "_"} <= set(dir(tw.OrderedSet))


@pytest.mark.parametrize(
    ("method", "in_place", "operator", "result"),
    [
        ("union", "update", "or", "dbace"),
        ("intersection", "intersection_update", "and", "da"),
        ("difference", "difference_update", "sub", "b"),
        ("symmetric_difference", "symmetric_difference_update", "xor", "bce"),
    ],
)
def test_operations_keep_the_order_of_the_left_side_then_the_right(method, in_place, operator, result):
    for name in (method, f"__{operator}__"):
        assert "".join(getattr(tw.OrderedSet("dba"), name)(tw.OrderedSet("aced"))) == result
    for name in (in_place, f"__i{operator}__"):
        members = tw.OrderedSet("dba")
        getattr(members, name)(tw.OrderedSet("aced"))
        assert "".join(members) == result


def test_members_come_and_go():
    members = tw.OrderedSet("abc")
    members.add("a")
    members.remove("b")
    members.add("b")
    members.discard("z")
    assert repr(members) == "OrderedSet(['a', 'c', 'b'])"
    assert members.pop() == "b"
    with pytest.raises(KeyError):
        members.remove("b")


def test_order_is_state_but_not_equality():
    assert tw.OrderedSet("ab") == tw.OrderedSet("ba") == {"a", "b"}
    assert tw.checksum(tw.OrderedSet("ab")) != tw.checksum(tw.OrderedSet("ba"))
