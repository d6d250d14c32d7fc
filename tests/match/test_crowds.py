"""However many join at once, one update() of the host does a bounded share of the work."""

from collections import Counter

import pytest

from tests.match.test_access import PASSWORD
from tickwire.lobby import JoinRequest
from tickwire.lobby.admission import MAX_ADMISSIONS_PER_UPDATE
from tickwire.lobby.password import PasswordExchange
from tickwire.transport.listener import MAX_KEY_EXCHANGES_PER_UPDATE
from tickwire.transport.noise import Responder

CROWD = 20


@pytest.mark.parametrize("password", [None, PASSWORD])
def test_handshakes_and_admissions_are_spread_over_updates(table, monkeypatch, password):
    host, work = table.host(max_players=1 + CROWD, password=password), Counter()

    def count(owner, name, kind):
        method = getattr(owner, name)

        def counted(*arguments):
            work[kind] += 1
            return method(*arguments)

        monkeypatch.setattr(owner, name, counted)

    count(Responder, "__init__", "key exchanges")
    count(Responder, "finish", "key exchanges")
    count(PasswordExchange, "proof", "admissions")
    count(JoinRequest, "admit", "admissions")
    guests = [table.join(host.address if password else host.invite, password=password) for _ in range(CROWD)]
    table.frozen.add(host)
    most = Counter()

    def update_host():
        work.clear()
        table.update(host)
        most.update(work - most)

    assert table.until(lambda: update_host() or all(guest.player is not None for guest in guests)) < 1
    assert most == {"key exchanges": MAX_KEY_EXCHANGES_PER_UPDATE, "admissions": MAX_ADMISSIONS_PER_UPDATE}
    assert "busy" not in host.stats.drops
