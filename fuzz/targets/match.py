"""Lockstep messages and match messages, to a host or a joiner in the middle of a match.

The first byte picks the scene.
"""

from contextlib import suppress

import msgspec

import tickwire as tw
from fuzz.inputs import join, open_envelope, seal_envelope, split
from fuzz.scenes import FRAMES, SCENES, Side, record
from tickwire.lockstep import messages

# The one byte that MessagePack never uses. An empty piece is a message: the empty seal.
END_OF_FRAME = b"\xc1"


def lockstep(side, data):
    """The pieces are all that the other side says. `END_OF_FRAME` ends a frame."""
    frames = [[]]
    for piece in split(data[1:]):
        if piece != END_OF_FRAME:
            frames[-1].append(piece)
        else:
            frames.append([])
    return _play(side, _scene(data), frames)


def lockstep_seeds(side):
    return [
        bytes([number])
        + join(piece for frame in record(scene).received[side] for piece in [*frame, END_OF_FRAME])
        for number, scene in enumerate(SCENES)
    ]


def match_messages(side, data):
    """The true lockstep messages, with each piece in the place of a match message. Spare ones follow the last."""
    scene = _scene(data)
    pieces = [
        messages.encode(messages.MatchMessage(_map_bytes(seal_envelope, each))) for each in split(data[1:])
    ]
    bodies_left = len(_true_bodies(side, scene))
    frames = []
    for true_frame in record(scene).received[side]:
        frames.append([])
        for message in true_frame:
            if _body_of(message) is None:
                frames[-1].append(message)
            else:
                bodies_left -= 1
                count = 1 if bodies_left else len(pieces)
                frames[-1] += pieces[:count]
                del pieces[:count]
    return _play(side, scene, frames)


def match_message_seeds(side):
    return [
        bytes([number]) + join(_map_bytes(open_envelope, body) for body in _true_bodies(side, scene))
        for number, scene in enumerate(SCENES)
    ]


def _scene(data):
    return SCENES[sum(data[:1]) % len(SCENES)]


def _play(name, scene, frames):
    side = Side(name, scene)
    # A repair or a late join brings a state from the other side, on which the game itself may raise.
    brings_state = name == "guest" or scene.desynced == "host"
    with suppress(*[tw.StepError] * brings_state):
        for frame in range(FRAMES):
            side.update(frame, frames[frame] if frame < len(frames) else [])
            if side.far.closure:
                side.update(frame + 1, [])
                break
    for desync in side.events(tw.Desync):
        str(desync.report)
    ended = next(iter(side.events(tw.Ended)), None)
    if name == "host" and ended and ended.reason is tw.EndReason.protocol:
        raise AssertionError(f"a guest made the host blame itself: {ended.message}")
    return side.far.closure is not None and side.far.closure.reason is tw.EndReason.finished


def _body_of(message):
    tag, *fields = msgspec.msgpack.decode(message) if message else [None]
    return fields[0] if tag == messages.MatchMessage.__struct_config__.tag else None


def _true_bodies(side, scene):
    return [
        body for frame in record(scene).received[side] for body in map(_body_of, frame) if body is not None
    ]


def _map_bytes(change, body):
    try:
        fields = msgspec.msgpack.decode(body, type=list)
        return msgspec.msgpack.encode([change(each) if type(each) is bytes else each for each in fields])
    except (msgspec.MsgspecError, ValueError, TypeError, OverflowError, RecursionError):
        return body
