"""What `Session`, `Server` and `Client` all do when the game's code goes wrong inside `update()`."""

from dataclasses import dataclass
from types import SimpleNamespace

import pytest

import tickwire as tw
from tests.match.games import Keys

FRAME_SECONDS = 1 / 60
SECRET = "the treasure is under the oak"

# The game calls this, and a test replaces it.
hook = SimpleNamespace(call=lambda: None)


@dataclass
class Dot:
    x: float = 0.0


@tw.game(input=Keys, replicated=(Dot,))
class Dots:
    """A client runs no `step`, so `predict` calls the hook too."""

    def __init__(self, setup):
        self.dots = {}

    def step(self, tick):
        hook.call()
        self.dots = {player: Dot() for player in tick.players}

    def entities(self):
        return self.dots

    def avatar(self, player):
        return player

    @staticmethod
    def predict(dot, keys, dt):
        hook.call()
        return dot


class Pair:
    """`subject` is of the class under test, and `other` plays with it."""

    def __init__(self, role):
        self.net = tw.testing.Network(latency=0.02)
        if role in ("host", "guest"):
            first = tw.host(Dots, players=2, network=self.net)
            second = tw.join(Dots, first.address, network=self.net)
        else:
            first = tw.serve(Dots, network=self.net)
            second = tw.connect(Dots, first.address, network=self.net)
        self.subject, self.other = (first, second) if role in ("host", "server") else (second, first)
        self.run(1)

    def run(self, seconds, in_subjects_game=lambda: None):
        """Returns the events of the subject, and those of the other."""
        own, others = [], []
        for _ in range(round(seconds / FRAME_SECONDS)):
            self.net.advance(FRAME_SECONDS)
            others += self.other.update()
            with pytest.MonkeyPatch.context() as patch:
                patch.setattr(hook, "call", in_subjects_game)
                own += self.subject.update()
        return own, others

    def check_it_ended(self, reason):
        """Returns its `Ended`. The other must hear at once, long before the timeout."""
        assert not self.subject.active
        own, others = self.run(0.5)
        assert [event for event in own if isinstance(event, tw.Ended)] == own[-1:]
        assert own[-1].reason is reason
        assert any(isinstance(event, tw.Ended | tw.PlayerLeft) for event in others)
        assert SECRET not in repr(others)
        return own[-1]


@pytest.fixture(params=["host", "guest", "server", "client"])
def pair(request):
    return Pair(request.param)


def test_update_from_inside_the_game_is_refused_and_does_no_harm(pair):
    refusals = []

    def update_again():
        with pytest.raises(tw.Error, match="Call it from the loop") as refusal:
            pair.subject.update()
        refusals.append(refusal.value)

    assert pair.run(0.5, update_again) == ([], [])
    assert len(refusals) > 10
    assert pair.subject.active


def test_ctrl_c_in_update_passes_through_and_closes(pair):
    def interrupt():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        pair.run(0.5, interrupt)
    assert "interrupted" in pair.check_it_ended(tw.EndReason.closed).message


def test_an_exception_in_update_is_raised_once_and_its_text_stays_on_this_machine(pair):
    error = LookupError(SECRET)

    def fail():
        raise error

    with pytest.raises((tw.StepError, LookupError)) as raised:
        pair.run(0.5, fail)
    assert error in (raised.value, raised.value.__cause__)
    assert SECRET in pair.check_it_ended(tw.EndReason.error).message


@pytest.mark.parametrize("ends", [False, True])
@pytest.mark.parametrize("start", [tw.host, tw.serve])
def test_closing_from_inside_step_gives_one_ended_as_the_last_event(start, ends):
    @tw.game(replicated=(Dot,))
    class Quitter:
        def __init__(self, setup):
            pass

        def step(self, tick):
            tick.emit("bye")
            if ends:
                tick.end(1)
            session.close()

        def entities(self):
            return {}

    net = tw.testing.Network()
    session, events = start(Quitter, network=net), []
    for _ in range(5):
        events += session.update()
        net.advance(0.1)
    assert [index for index, event in enumerate(events) if isinstance(event, tw.Ended)] == [len(events) - 1]
