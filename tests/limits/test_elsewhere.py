"""Tests of other folders that go past a limit. They run here once more, under the caps."""
# ruff: noqa: F401

from tests.match.conftest import table
from tests.match.test_access import test_an_invite_from_before_too_many_kicks_is_only_unknown
from tests.match.test_chat import test_chat_is_bounded_and_stays_text
from tests.match.test_crowds import test_handshakes_and_admissions_are_spread_over_updates
from tests.match.test_faulty_voters import test_a_voter_cannot_sign_for_ticks_that_the_host_did_not_tag
from tests.match.test_resuming import (
    test_one_who_claims_by_name_every_evening_keeps_the_latest_secret_against_a_namesake,
)
from tests.relay.test_fairness import (
    test_a_scan_from_many_addresses_is_held_to_the_total_and_keeps_no_newcomer_out,
    test_one_address_or_one_ipv6_site_gets_a_guess_in_ten_seconds,
)
from tests.relay.test_false_hosts import test_nor_do_silent_members_from_one_address
from tests.replay.test_limits import test_a_small_tick_past_a_limit_is_refused_when_it_is_played
from tests.snapshot.test_codec import test_one_player_cannot_fill_the_log
from tests.snapshot.test_serving import (
    test_a_client_that_cannot_take_its_effects_misses_them_and_is_not_dropped,
)
