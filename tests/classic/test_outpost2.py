import json
import socket
from uuid import UUID

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tickwire.base.errors import ArgumentError, FormatError
from tickwire.classic import outpost2 as op

HOST, GUEST = 0x21CA4B50, 0x2396FE59
SESSION = UUID("00112233-4455-6677-8899-aabbccddeeff")
TOKEN = 0xBABE3624
PEERS = (op.Peer("192.0.2.1", 47800, 2, HOST), op.Peer("192.0.2.2", 47801, 3, GUEST), *[op.Peer()] * 4)
FLAGS = op.StartupFlags(0x3117)
MESSAGES = {
    "join_request": op.JoinRequest(SESSION, 47801, "PW"),
    "join_granted": op.JoinGranted(SESSION, GUEST),
    "join_refused": op.JoinRefused(SESSION),
    "players_list": op.SetPlayersList(2, PEERS),
    "players_list_failed": op.SetPlayersListFailed(),
    "status_normal_retail": op.UpdateStatus(op.Status.NORMAL),
    "status_replicated_netfix": op.UpdateStatus(op.Status.LIST_RECEIVED),
    "join_help_intended_52_bytes": op.JoinHelpRequest(
        SESSION, 47803, "", op.SocketAddress(ip="192.0.2.2", port=47803)
    ),
    "game_pure_ack": op.EngineMessage(8, 0, 3, 7, 0, bytes(3)),
    "game_lobby_chat": op.EngineMessage(10, 2, 1, 0, 6, op.LobbyChat(GUEST, "Hello!")),
    "game_turn_nop_then_chat": op.EngineMessage(
        10, 5, 4, 9, 12, op.Turn(1, 100, (op.Block(0, TOKEN), op.Block(0x30, TOKEN, b"\x01\xffbye\0")))
    ),
    "search_one_game": op.SearchReply(
        0x01020304, SESSION, FLAGS, "Alice", op.SocketAddress(ip="127.0.0.1", port=47802)
    ),
    "join_via_server": op.JoinHelpRequest(SESSION, 47803, "pw"),
    "poke_hosted": op.SearchQuery(0),
    "unknown": op.UnknownControl(99, b"x"),
    "start": op.EngineMessage(
        4, 1, 0, 0, 7, op.StartInfo(FLAGS, 1, 0, 2, "a.dll", (0,) * 6, (1,) * 6, ("é",) * 6, 20, 7, 9)
    ),
}
DISCOVERY = [
    op.DiscoveryQuery(47776, 0x01020304),
    op.DiscoveryReply(0x01020304, SESSION, op.StartupFlags(12416), 2, "Alice"),
]


def datagram(message, source=0, destination=0):
    if isinstance(message, op.Control):
        return op.encode_packet(op.Packet(source, destination, 1, op.encode_control(message)))
    return op.encode_packet(op.Packet(source, destination, 0, op.encode_engine(message)))


def message_in(data, **options):
    packet = op.decode_packet(data)
    return (
        op.decode_control(packet.payload, **options)
        if packet.is_control
        else op.decode_engine(packet.payload)
    )


@pytest.fixture
def vectors(shared_data):
    return json.loads((shared_data / "outpost2" / "vectors.json").read_bytes())


def test_checksums_of_the_compiled_server(vectors):
    for case in vectors["checksums"]["vectors"]:
        packet = op.Packet(case["source_id"], case["dest_id"], case["type"], bytes.fromhex(case["payload"]))
        assert (packet.checksum, op.encode_packet(packet).hex()) == (case["checksum"], case["datagram"])
        assert op.decode_packet(bytes.fromhex(case["datagram"])) == packet


def test_exchanges_with_the_compiled_server(vectors):
    for step in vectors["server_exchanges"]["steps"]:
        request = bytes.fromhex(step["request"]["hex"])
        if step["name"] in ("reject_trailing_byte", "reject_type_0"):
            assert request.startswith(op.encode_packet(op.decode_packet(request)))  # The game takes these.
            continue
        if step["name"].startswith("reject"):
            with pytest.raises(FormatError, match="offset"):
                message_in(request)
            continue
        for case in [step["request"], *step["replies"]]:
            data = bytes.fromhex(case["hex"])
            packet, message = op.decode_packet(data), message_in(data)
            assert datagram(message, packet.source, packet.destination) == data
            assert message.number == case.get("command", message.number)
            if isinstance(message, op.EchoExternalAddress):
                assert case["to"] == f"{message.address.ip}:{message.reply_port}"
        if step["name"] in MESSAGES:
            assert message == MESSAGES[step["name"]]


def test_derived_packets(vectors):
    for case in vectors["derived_packets"]["vectors"]:
        assert datagram(MESSAGES[case["name"]], case["source_id"], case["dest_id"]).hex() == case["hex"]
    for case, message in zip(vectors["derived_lan_discovery"]["vectors"], DISCOVERY, strict=True):
        assert op.encode_discovery(message).hex() == case["hex"]
    gate = vectors["derived_receive_gate"]
    for case in gate["vectors"]:
        receipt = op.Receiver(gate["local_id"]).receive(bytes.fromhex(case["hex"]))
        outcome = f"drop:{receipt.dropped}" if receipt.dropped else "control" if receipt.control else "queue"
        assert outcome == case["expect"]


def test_known_bytes():
    assert datagram(op.UpdateStatus(2), GUEST, HOST).hex() == "59fe9623504bca210601274b65b6060000000200"
    assert (FLAGS.max_players, FLAGS.mission_type, FLAGS.initial_vehicles) == (4, -8, 0)
    assert FLAGS.switches == ("disasters", "day_and_night", "morale", "multiplayer")
    assert len(datagram(MESSAGES["start"])) == 14 + 191


def test_every_message_survives_a_round_trip():
    assert [message_in(datagram(message)) for message in MESSAGES.values()] == list(MESSAGES.values())
    assert [op.decode_discovery(op.encode_discovery(message)) for message in DISCOVERY] == DISCOVERY


@settings(max_examples=30)
@given(st.binary(min_size=200, max_size=200), st.integers(0, 200))
def test_any_bytes_in_any_field_are_written_back_exactly(noise, size):
    for number, payload_bytes in enumerate([36, 24, 24, 4, 80, 4, 6, 36, 75, 12, 52, 6, 22, 30]):
        payload = number.to_bytes(4, "little") + noise[: payload_bytes - 4]
        assert op.encode_control(op.decode_control(payload)) == payload
    for command in range(14):
        for payload in (noise[:4] + bytes([command]) + noise[:length] for length in (size, 8, 186)):
            assert op.encode_engine(op.decode_engine(payload)) == payload


def test_a_value_that_does_not_fit_is_named():
    with pytest.raises(ArgumentError, match=r"JoinRequest\.password.*11 characters"):
        op.encode_control(op.JoinRequest(SESSION, 1, "x" * 12))
    with pytest.raises(ArgumentError, match="255"):
        op.encode_packet(op.Packet(0, 0, 0, bytes(256)))


def test_each_drop_has_its_reason():
    receiver, game = op.Receiver(HOST, max_queued=1), datagram(MESSAGES["game_pure_ack"], GUEST, HOST)
    assert receiver.receive(game + b"padding") == op.Receipt()
    bad = [
        game[:17],
        game[:-1],
        game[:-1] + b"!",
        datagram(op.UpdateStatus(2), source=7),
        datagram(MESSAGES["game_pure_ack"], GUEST, 99),
        game,
    ]
    assert [receiver.receive(data).dropped for data in bad] == list(op.DropReason)
    assert receiver.drops == dict.fromkeys(op.DropReason, 1)
    assert [receiver.pop(), receiver.pop()] == [game, None]


def test_a_status_only_rises():
    receiver = op.Receiver(HOST)
    for status in (3, 2):
        assert receiver.receive(datagram(op.UpdateStatus(status), GUEST, 12345)).reply is None
    assert receiver.peers[1].status == 3


def test_a_failed_list_is_answered_each_time_and_told_to_the_engine_once():
    receiver = op.Receiver(GUEST)
    for _ in range(2):
        assert message_in(receiver.receive(datagram(op.SetPlayersListFailed())).reply) == op.UpdateStatus(4)
    assert message_in(receiver.pop(), local=True) == op.LocalListFailed()
    assert (receiver.pop(), receiver.peers[0].status) == (None, 4)


def test_a_grant_cannot_make_the_list_start_the_game_again():
    receiver = op.Receiver(HOST, max_queued=1)
    for _ in range(3):
        receiver.receive(datagram(op.SetPlayersList(2, (op.Peer(),) * 6)))
        receiver.receive(datagram(op.JoinGranted(SESSION, GUEST), source=GUEST))
    assert list(iter(receiver.pop, None)) == [datagram(op.StartGame())]
    assert (receiver.status, receiver.peers[0].net_id) == (op.Status.LIST_RECEIVED, HOST)


def test_joining_and_starting_over_a_loopback_socket():
    receiver, turn = op.Receiver(), datagram(MESSAGES["game_turn_nop_then_chat"], HOST, GUEST)
    players = datagram(MESSAGES["players_list"])
    script = [datagram(MESSAGES["join_granted"], HOST), b"noise", players, players, turn + b"xyz"]
    with socket.socket(type=socket.SOCK_DGRAM) as host, socket.socket(type=socket.SOCK_DGRAM) as guest:
        for end in (host, guest):
            end.bind(("127.0.0.1", 0))
            end.settimeout(10)
        for outgoing in script:
            host.sendto(outgoing, guest.getsockname())
            data, sender = guest.recvfrom(512)
            if reply := receiver.receive(data).reply:
                guest.sendto(reply, sender)
        replies = [host.recv(512) for _ in range(3)]
    assert replies == [datagram(op.UpdateStatus(status), GUEST, HOST) for status in (2, 3, 3)]
    assert (receiver.player_count, tuple(receiver.peers), receiver.drops) == (2, PEERS, {"too_short": 1})
    assert list(iter(receiver.pop, None)) == [datagram(op.StartGame()), turn]


def test_decode_command_shows_every_message(run):
    data = [*map(datagram, MESSAGES.values()), *map(op.encode_discovery, DISCOVERY)]
    text = "\n".join(item.hex() for item in data)
    shown = run("outpost2 decode", stdin=text)
    assert shown.status == 0
    for part in [
        'ip="192.0.2.2" port=47801',
        'text="bye"',
        "new_id=2396FE59",
        "DiscoveryReply",
        "mission_type=-8",
    ]:
        assert part in shown.out
    *objects, summary = run("outpost2 decode --json", stdin=text).objects
    assert (objects[0]["name"], objects[0]["fields"]["session"]) == ("JoinRequest", str(SESSION))
    assert summary["datagrams"] == len(data)


def test_decode_command_reports_damage(run):
    shown = run("outpost2 decode 59fe9623504bca210601274b65b6060000000201")
    assert shown.status == 1
    assert "offset 10: bad checksum" in shown.out
