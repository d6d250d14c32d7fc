"""Lockstep messages and sync-check notes, to a host or a joiner in the middle of a match.

The first byte picks the scene.
"""

from contextlib import suppress

import msgspec

import tickwire as tw
from fuzz.inputs import join, open_envelope, seal_envelope, split
from fuzz.scenes import FRAMES, SCENES, Side, take
from tickwire.lockstep import messages


def lockstep(side, data):
    """The pieces are all that the other side says. An empty one ends a frame."""
    frames = [[]]
    for piece in split(data[1:]):
        if piece:
            frames[-1].append(piece)
        else:
            frames.append([])
    return _play(side, _scene(data), frames)


def lockstep_seeds(side):
    return [
        bytes([number]) + join(piece for frame in take(scene).heard[side] for piece in [*frame, b""])
        for number, scene in enumerate(SCENES)
    ]


def notes(side, data):
    """The true lockstep messages, with each piece in the place of a true note. Spare pieces follow the last."""
    scene = _scene(data)
    pieces = [
        messages.encode(messages.MatchMessage(_map_bytes(seal_envelope, each))) for each in split(data[1:])
    ]
    notes_left = len(_true_notes(side, scene))
    frames = []
    for true_frame in take(scene).heard[side]:
        frames.append([])
        for message in true_frame:
            if _note_in(message) is None:
                frames[-1].append(message)
            else:
                notes_left -= 1
                count = 1 if notes_left else len(pieces)
                frames[-1] += pieces[:count]
                del pieces[:count]
    return _play(side, scene, frames)


def notes_seeds(side):
    return [
        bytes([number]) + join(_map_bytes(open_envelope, note) for note in _true_notes(side, scene))
        for number, scene in enumerate(SCENES)
    ]


def _scene(data):
    return SCENES[sum(data[:1]) % len(SCENES)]


def _play(name, scene, frames):
    side = Side(name, scene)
    # A repair or a late join brings a state from the other side, on which the game itself may raise.
    brings_state = name == "guest" or scene.strays == "host"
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


def _note_in(message):
    tag, *fields = msgspec.msgpack.decode(message)
    return fields[0] if tag == messages.MatchMessage.__struct_config__.tag else None


def _true_notes(side, scene):
    return [note for frame in take(scene).heard[side] for note in map(_note_in, frame) if note is not None]


def _map_bytes(change, note):
    try:
        fields = msgspec.msgpack.decode(note, type=list)
        return msgspec.msgpack.encode([change(each) if type(each) is bytes else each for each in fields])
    except (msgspec.MsgspecError, ValueError, TypeError, OverflowError, RecursionError):
        return note
