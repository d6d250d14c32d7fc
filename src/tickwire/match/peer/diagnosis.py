"""A peer's part in the diagnosis of a desync: what it can tell from its checksum history."""

import msgspec

from tickwire.base.errors import FormatError
from tickwire.desync.blame import Evidence, examine, reproduces
from tickwire.match import compression, messages
from tickwire.match.peer.checksum_history import ChecksumHistory

Question = messages.ChecksumRequest | messages.StateRequest | messages.StateDump


def answer(history: ChecksumHistory, question: Question) -> messages.ToHost:
    if isinstance(question, messages.ChecksumRequest):
        return _tick_checksums(history, question)
    if isinstance(question, messages.StateDump):
        return _trace(history, question)
    check = history.checks.get(question.tick)
    game = compression.pack(check.state.game) if check and check.state else b""
    return messages.StateDump(question.diagnosis, question.tick, question.right, game)


def find_misprediction(
    history: ChecksumHistory, round_number: int, agreed: int
) -> messages.PredictionMismatch | None:
    """Once the players agree with this peer's confirmed game, a predicted one that differed was at fault."""
    vote = history.votes.get(round_number)
    for tick, _ in history.checksums(round_number) if vote and vote.digest == agreed else ():
        state, predicted = history.checks[tick].state, history.checks[tick].predicted
        if state and predicted:
            spec, lead_up = history.world.spec, history.lead_up(tick, tick)
            seen = msgspec.structs.replace(state, game=predicted)
            right = examine(spec, Evidence(*lead_up, state, untouched=True), predicted, right=True)
            wrong = examine(spec, Evidence(*lead_up, seen), state.game, right=False)
            return messages.PredictionMismatch(tick, right, wrong)
    return None


def _tick_checksums(history: ChecksumHistory, request: messages.ChecksumRequest) -> messages.TickChecksums:
    checksums, vote, repeatable = history.checksums(request.round), history.votes.get(request.round), True
    if request.rerun and checksums:
        before, tick_inputs = history.lead_up(checksums[0][0], checksums[-1][0])
        repeatable = before is None or reproduces(history.world.spec, before, tick_inputs, checksums[-1][1])
    return messages.TickChecksums(
        request.diagnosis, dict(checksums), vote.ending if vote else None, repeatable
    )


def _trace(history: ChecksumHistory, other: messages.StateDump) -> messages.TraceResult:
    check = history.checks.get(other.tick)
    try:
        other_game = compression.unpack(other.game)
    except FormatError:
        check = None
    if check is None or check.state is None:
        return messages.TraceResult(other.diagnosis, None)
    evidence = Evidence(*history.lead_up(other.tick, other.tick), check.state, check.between, check.untouched)
    finding = examine(history.world.spec, evidence, other_game, right=not other.right)
    return messages.TraceResult(other.diagnosis, finding)
