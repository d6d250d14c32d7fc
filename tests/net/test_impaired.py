import time

import pytest

from tickwire.base.errors import Error
from tickwire.net import RealMedium, impaired
from tickwire.net.impaired import ImpairedMedium
from tickwire.testing import Network


def pair(**impairment):
    network = Network()
    return network, ImpairedMedium(**impairment, medium=network).open(None, 0), network.open(None, 0)


def arrived(network, receiver):
    network.advance(0.001)
    return [data for data, _ in receiver.receive()]


def survivors(seed):
    network, sender, receiver = pair(loss=0.2, seed=seed)
    for number in range(1000):
        sender.send(number.to_bytes(2), receiver.addresses[0])
    return arrived(network, receiver)


def test_the_seed_chooses_which_fifth_is_lost():
    assert 750 < len(survivors(1)) < 850
    assert survivors(1) == survivors(1) != survivors(2)


def test_datagrams_leave_in_order_once_their_delay_is_over():
    network, sender, receiver = pair(delay_seconds=0.1)
    sender.send(b"first", receiver.addresses[0])
    sender.send(b"second", receiver.addresses[0])
    network.advance(0.09)
    sender.receive()
    assert arrived(network, receiver) == []
    network.advance(0.01)
    sender.receive()
    assert arrived(network, receiver) == [b"first", b"second"]


def test_a_full_queue_loses_datagrams(monkeypatch):
    monkeypatch.setattr(impaired, "MAX_DELAYED_DATAGRAMS", 2)
    network, sender, receiver = pair(delay_seconds=1.0)
    for data in (b"first", b"second", b"one too many"):
        sender.send(data, receiver.addresses[0])
    sender.close()
    assert arrived(network, receiver) == [b"first", b"second"]


def test_closing_a_real_socket_lets_a_delayed_datagram_out():
    sender = ImpairedMedium(0.0, 3600.0, 0).open("127.0.0.1", 0)
    receiver = RealMedium().open("127.0.0.1", 0)
    sender.send(b"goodbye", receiver.addresses[0])
    sender.close()
    for _ in range(1000):
        if found := receiver.receive():
            break
        time.sleep(0.01)
    receiver.close()
    assert [data for data, _ in found] == [b"goodbye"]


@pytest.mark.parametrize(("loss", "delay_seconds"), [(5, 0), (-0.1, 0), (float("nan"), 0), (0, -1)])
def test_impossible_conditions_are_refused(loss, delay_seconds):
    with pytest.raises(Error, match="must be"):
        ImpairedMedium(loss, delay_seconds)
