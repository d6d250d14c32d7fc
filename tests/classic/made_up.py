"""Small replays and captures for the tests."""

import io

import dpkt

from tickwire.classic import generals as g

Kind = g.ArgumentKind
MOVE = g.GameMessage(1068, ((Kind.LOCATION, (1.5, 2.0, 0.0)),))
QUIT = g.GameMessage(1093, ((Kind.BOOLEAN, True),))
END = g.GameMessage(27)


def crc(value):
    return g.GameMessage(1095, ((Kind.INTEGER, value), (Kind.BOOLEAN, False)))


def header(names=("red", "green", "blue"), frames=1800):
    slots = "".join(f"H{name},0,8088,TT,-1,-1,-1,-1,1:" for name in names)
    return g.ReplayHeader(
        frames=frames, name="Повтор", version="Version 1.04", options=f"M=03maps/a;S={slots}X:;"
    )


def records(changes=None):
    """Three players report on three frames. `changes` maps (frame, player) to another message, or to None."""
    messages = {(frame, player): crc(-frame) for frame in (111, 211, 311) for player in (2, 3, 4)}
    messages |= {(50, 2): MOVE, (1800, 2): END} | (changes or {})
    return [g.Record(*key, message) for key, message in sorted(messages.items()) if message]


def replay(changes=None, **header_options):
    return g.encode_replay_header(header(**header_options)) + b"".join(map(g.encode_record, records(changes)))


def datagram(*commands):
    return g.encode_datagram(g.encode_payload(commands))


def ip(data, port=8088):
    udp = dpkt.udp.UDP(sport=port, dport=port, ulen=8 + len(data), data=data)
    return bytes(dpkt.ip.IP(src=bytes([192, 0, 2, 1]), dst=bytes([192, 0, 2, 2]), p=17, data=udp))


def ethernet(data, port=8088):
    return (bytes(range(12)) + b"\x08\x00" + ip(data, port)).ljust(60, b"\0")


def capture(frames, link_type=1, module=dpkt.pcap, times=None):
    file = io.BytesIO()
    writer = module.Writer(file, linktype=link_type, snaplen=65535)
    for index, frame in enumerate(frames):
        writer.writepkt(frame, ts=1000 + (times[index] if times else index / 100))
    return file.getvalue()
