"""The formats of Generals and Outpost 2."""

import io
from uuid import UUID

from fuzz.inputs import accepts
from tickwire.base.errors import FormatError
from tickwire.classic import generals, outpost2
from tickwire.classic.outpost2.packet import CONTROL_TYPE, MAX_PAYLOAD_BYTES

Kind = generals.ArgumentKind
MOVE = generals.GameMessage(1068, ((Kind.LOCATION, (1.5, 2.0, 0.0)), (Kind.INTEGER, 7)))
LOGIC_CRC = generals.GameMessage(1095, ((Kind.INTEGER, 5), (Kind.BOOLEAN, False)))
PLAYER_ID = 0x21CA4B50


def generals_datagram(data):
    """As a datagram, and as a payload behind a true checksum."""
    sealed = generals.encode_datagram(data[: generals.MAX_PAYLOAD_BYTES] or b"\0")
    return sum(accepts(_read_commands, each, FormatError) for each in (data, sealed)) > 0


def generals_datagram_seeds():
    move = generals.GameCommand(MOVE, frame=1)
    inner = generals.encode_standalone(move)
    half = len(inner) // 2
    chunks = [
        generals.Wrapper(1, 0, 2, len(inner), 0, inner[:half]),
        generals.Wrapper(1, 1, 2, len(inner), half, inner[half:]),
    ]
    payloads = [generals.encode_payload(each) for each in ([move, move, generals.KeepAlive()], chunks)]
    return [*payloads, generals.encode_datagram(payloads[0])]


def generals_replay(data):
    return accepts(_read_replay, data, FormatError)


def generals_replay_seeds():
    slots = "".join(f"H{name},0,8088,TT,-1,-1,-1,-1,1:" for name in ("red", "blue"))
    header = generals.ReplayHeader(
        frames=200, name="é", version="1.04", options=f"M=03maps/a;S={slots}CE,1:X:;"
    )
    records = [(50, 2, MOVE), (111, 2, LOGIC_CRC), (111, 3, LOGIC_CRC), (200, 2, generals.GameMessage(27))]
    encoded = (generals.encode_record(generals.Record(*record)) for record in records)
    return [generals.encode_replay_header(header) + b"".join(encoded)]


def outpost2_packet(data):
    """As a datagram, and as a payload of either type behind a true checksum."""
    payload = data[:MAX_PAYLOAD_BYTES]
    sealed = [outpost2.encode_packet(outpost2.Packet(1, 0, kind, payload)) for kind in (0, CONTROL_TYPE)]
    receiver = outpost2.Receiver(PLAYER_ID)
    for datagram in (data, *sealed):
        receiver.receive(datagram)
        receiver.pop()
    parsers = [
        outpost2.decode_packet,
        outpost2.decode_discovery,
        outpost2.decode_control,
        outpost2.decode_engine,
    ]
    return sum(accepts(parse, data, FormatError) for parse in parsers) > 0


def outpost2_seeds():
    session, flags = UUID(int=1), outpost2.StartupFlags(0x3117)
    peers = (outpost2.Peer("192.0.2.1", 47800, 2, PLAYER_ID), *[outpost2.Peer()] * 5)
    controls = [
        outpost2.JoinRequest(session, 47801, "word"),
        outpost2.JoinGranted(session, PLAYER_ID),
        outpost2.SetPlayersList(1, peers),
        outpost2.UpdateStatus(outpost2.Status.NORMAL),
        outpost2.SearchReply(1, session, flags, "red", outpost2.SocketAddress(ip="192.0.2.1", port=47800)),
    ]
    turn = outpost2.Turn(1, 100, (outpost2.Block(0, 1), outpost2.Block(0x30, 1, b"\x01\xffbye\0")))
    start = outpost2.StartInfo(flags, 1, 0, 2, "a.dll", (0,) * 6, (1,) * 6, ("red",) * 6, 20, 7, 9)
    bodies = {6: outpost2.LobbyChat(PLAYER_ID, "hello"), 7: start, 12: turn}
    engine = [outpost2.EngineMessage(10, 2, 1, 0, command, body) for command, body in bodies.items()]
    payloads = [*map(outpost2.encode_control, controls), *map(outpost2.encode_engine, engine)]
    discovery = [outpost2.DiscoveryQuery(47776, 1), outpost2.DiscoveryReply(1, session, flags, 2, "red")]
    packet = outpost2.encode_packet(outpost2.Packet(1, 0, CONTROL_TYPE, payloads[0]))
    return [packet, *payloads, *map(outpost2.encode_discovery, discovery)]


def _read_commands(datagram):
    reassembler = generals.Reassembler()
    for command in generals.decode_payload(generals.decode_datagram(datagram)):
        if isinstance(command, generals.Wrapper):
            reassembler.add(command)


def _read_replay(data):
    reader = generals.ReplayReader(io.BytesIO(data))
    generals.compare_logic_crcs(reader, [player.index for player in reader.header.players])
