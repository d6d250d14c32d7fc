"""Every target by name.

A target is a function of bytes. It returns whether the product accepted them, and whatever it raises is a finding.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from fuzz.targets import (
    classic,
    directory,
    election,
    files,
    lobby,
    match,
    older_files,
    punch,
    relay,
    server_files,
    service,
    snapshot,
    traffic,
    transport,
    values,
)


class Target(NamedTuple):
    run: Callable[[bytes], bool]
    seeds: Callable[[], list[bytes]]


def _for_side(side, run, seeds):
    return Target(partial(run, side), partial(seeds, side))


TARGETS = {
    "datagram": Target(transport.datagram, transport.datagram_seeds),
    "decrypted": Target(transport.decrypted, transport.decrypted_seeds),
    "hello": Target(lobby.hello, lobby.hello_seeds),
    "password": Target(lobby.password, lobby.password_seeds),
    "invite": Target(lobby.invite, lobby.invite_seeds),
    "beacon": Target(lobby.beacon, lobby.beacon_seeds),
    "command": Target(values.command, values.command_seeds),
    "state": Target(values.state, values.state_seeds),
    "lockstep-to-host": _for_side("host", match.lockstep, match.lockstep_seeds),
    "lockstep-to-joiner": _for_side("guest", match.lockstep, match.lockstep_seeds),
    "match-to-host": _for_side("host", match.match_messages, match.match_message_seeds),
    "match-to-joiner": _for_side("guest", match.match_messages, match.match_message_seeds),
    "election": Target(election.election, election.election_seeds),
    "frame": Target(snapshot.frame, snapshot.frame_seeds),
    "userframe": Target(snapshot.userframe, snapshot.userframe_seeds),
    "patch": Target(server_files.patch, server_files.patch_seeds),
    "recording": Target(server_files.recording, server_files.recording_seeds),
    "server-save": Target(server_files.save, server_files.save_seeds),
    "replay": Target(files.replay, files.replay_seeds),
    "save": Target(files.save, files.save_seeds),
    "older-files": Target(older_files.older_file, older_files.older_file_seeds),
    "report": Target(files.report, files.report_seeds),
    "relay": Target(relay.forwarder, relay.forwarder_seeds),
    "relay-member": Target(relay.member, relay.member_seeds),
    "relay-answers": Target(directory.answers, directory.answer_seeds),
    "relay-rows": Target(directory.rows, directory.row_seeds),
    "relay-dispatch": Target(service.dispatch, service.dispatch_seeds),
    "worker": Target(service.worker, service.worker_seeds),
    "worker-rows": Target(service.rows, service.row_seeds),
    "seat-search": Target(service.search, service.search_seeds),
    "short-code": Target(directory.short_code, directory.short_code_seeds),
    "punch": Target(punch.peer, punch.peer_seeds),
    "fleet": Target(relay.fleet, relay.fleet_seeds),
    "generals": Target(classic.generals_datagram, classic.generals_datagram_seeds),
    "generals-replay": Target(classic.generals_replay, classic.generals_replay_seeds),
    "outpost2": Target(classic.outpost2_packet, classic.outpost2_seeds),
    "hexdump": Target(traffic.hexdump, traffic.hexdump_seeds),
    "capture": Target(traffic.capture, traffic.capture_seeds),
}
