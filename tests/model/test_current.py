import pytest

import tickwire as tw


@tw.game()
class Asking:
    def __init__(self, setup):
        self.same = []

    def step(self, tick):
        self.same.append(tw.current() is tick)
        assert tick.number < 3


def test_current_is_the_running_tick_and_an_error_elsewhere_even_after_step_raised():
    net = tw.testing.Network()
    session = tw.host(Asking, network=net)

    def play():
        while True:
            net.advance(1 / 30)
            session.update()

    with pytest.raises(tw.StepError):
        play()
    assert session.game.same == [True] * 4
    with pytest.raises(tw.Error, match="no tick is running"):
        tw.current()
