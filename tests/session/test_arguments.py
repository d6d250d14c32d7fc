"""An argument is honoured or refused, even where the match turns out not to need it."""

import pytest

import tickwire as tw
from tests.match.table import Table
from tests.relay.rig import Tally


@pytest.mark.parametrize("join", [tw.join, tw.connect])
def test_an_empty_password_is_refused(join):
    with pytest.raises(tw.Error, match="password= is empty"):
        join(Tally, "192.0.2.1:7777", password="", network=tw.testing.Network())


@pytest.mark.parametrize("resumed", [False, True])
@pytest.mark.parametrize("bad", [{"relay": 7}, {"relay": "no such:place"}, {"bind": "1.2.3.4:5"}], ids=str)
def test_a_match_with_no_socket_still_checks_its_addresses(bad, resumed):
    table = Table()
    save = table.start(1)[0].save() if resumed else None
    with pytest.raises(tw.Error, match=next(iter(bad))):
        table.host(resume=save, **bad)


@pytest.mark.parametrize(
    ("start", "argument"),
    [
        (tw.host, "advertise"),
        (tw.serve, "advertise"),
        (lambda game, **arguments: tw.join(game, "192.0.2.1:7777", **arguments), "spectate"),
    ],
)
def test_text_does_not_pass_for_true(start, argument):
    with pytest.raises(tw.Error, match=f"{argument}= must be True or False"):
        start(Tally, network=tw.testing.Network(), **{argument: "no"})


def test_text_does_not_unlock_a_match():
    host = Table().host()
    with pytest.raises(tw.Error, match="True or False"):
        host.accepting = "no"
