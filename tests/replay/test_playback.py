import errno
import io
import random
import tempfile
import tracemalloc

import pytest

import tickwire as tw
from tests.replay.games import PLAYERS, Add, Pedal, Table, Tally
from tests.replay.test_files import SAMPLE
from tickwire.model.declaration import spec_of
from tickwire.replay import keyframes
from tickwire.replay.reader import Recording
from tickwire.replay.verification import verify
from tickwire.sim.checkpoint import TickInput
from tickwire.sim.world import World, first_checkpoint

STEPS = []


@tw.game(commands=(Add,), input=Pedal)
class Counted(Tally):
    def step(self, tick):
        STEPS.append(tick.number)
        super().step(tick)


@tw.game(commands=(Add,), input=Pedal)
@tw.local("warmth")
class Warming(Tally):
    """Like a physics space, it holds something that a restored copy lacks and that affects play."""

    warmth = 0

    def step(self, tick):
        super().step(tick)
        self.warmth += 1
        self.total += self.warmth


@tw.game(commands=(Add,), input=Pedal)
@tw.local("warmth")
class CountedWarming(Warming):
    def step(self, tick):
        STEPS.append(tick.number)
        super().step(tick)


@tw.game(commands=(Add,), input=Pedal)
class Heavy(Counted):
    def __init__(self, setup):
        super().__init__(setup)
        self.terrain = random.Random(0).randbytes(200_000)


def steps_to_seek(replay, table, tick):
    STEPS.clear()
    assert tw.checksum(replay.seek(tick)) == table.checksums[tick]
    return len(STEPS)


def played_through(path, game):
    replay = tw.Replay(path, game)
    for tick in range(replay.first_tick, replay.ticks + 1):
        replay.seek(tick)
    return replay


@pytest.fixture
def path(tmp_path):
    return tmp_path / "match.replay"


def assert_every_seek_is_right(table, path, count=60):
    replay = tw.Replay(path, table.spec.game_class)
    for tick in [replay.ticks, *random.Random(1).choices(list(table.checksums), k=count), replay.first_tick]:
        assert replay.seek(tick) is replay.game
        assert (replay.tick, tw.checksum(replay.game)) == (tick, table.checksums[tick])


def test_a_replay_opens_at_its_start_and_knows_its_length(path):
    replay = tw.Replay(Table().play(100).save(path), Tally)
    assert (replay.first_tick, replay.tick, replay.ticks, replay.tick_rate) == (0, 0, 100, 30)
    assert replay.complete
    assert replay.game.ticks == 0
    assert replay.seek(100).ticks == 100


@pytest.mark.parametrize("game", [Tally, Warming])
@pytest.mark.parametrize("every", [1, 7, 1000])
def test_seeking_anywhere_gives_the_state_of_the_match(path, game, every):
    table = Table(game, every=every).play(300)
    assert_every_seek_is_right(table, table.save(path), count=20)


@pytest.mark.parametrize("every", [1, 7])
def test_seeking_back_and_playing_on_runs_few_ticks(path, every):
    replay = tw.Replay(Table(Counted, every=every).play(1000).save(path), Counted)
    replay.seek(1000)
    STEPS.clear()
    for tick in range(900, 950):
        assert replay.seek(tick).ticks == tick
    assert len(STEPS) < 2 * (50 + 64)


@pytest.mark.parametrize(("limit", "value"), [("MAX_KEYFRAMES", 4), ("MAX_KEYFRAME_BYTES", 1)])
def test_keyframes_thin_out_at_their_limits(path, monkeypatch, limit, value):
    monkeypatch.setattr(keyframes, limit, value)
    replay = tw.Replay(Table(Counted).play(700).save(path), Counted)
    replay.seek(700)
    STEPS.clear()
    assert replay.seek(650).ticks == 650
    assert STEPS[0] == (480 if limit == "MAX_KEYFRAMES" else 0)


@pytest.mark.parametrize("tick_rate", [2, 30])
@pytest.mark.parametrize("every", [1, 45, 10_000])
def test_after_one_playing_no_seek_runs_over_ten_seconds(path, tick_rate, every):
    first = first_checkpoint(spec_of(Counted), seed=7, tick_rate=tick_rate, options=b"", players=PLAYERS)
    table = Table(Counted, every=every, first=first).play(701)
    table.world.game.total += 1
    table.recorder.repaired(table.world.checkpoint())
    table.checksums[701] = tw.checksum(table.world.game)
    replay = played_through(table.play(730).save(path), Counted)
    ticks = [0, 700, 1429, 699, 701, 1430, 702, 1431, *random.Random(1).sample(range(1431), 40)]
    assert max(steps_to_seek(replay, table, tick) for tick in ticks) <= 10 * tick_rate


def test_seeking_back_from_halfway_loses_nothing_of_what_was_played(path):
    table = Table(Counted, every=10_000).play(1500)
    replay = tw.Replay(table.save(path), Counted)
    replay.seek(1010)
    assert max(steps_to_seek(replay, table, tick) for tick in (0, 1009, 5, 1100, 1099)) <= 300


def test_seeking_to_the_tick_that_raised_is_short_too(path):
    table = Table(Counted).play(1000)
    with pytest.raises(tw.StepError):
        table.step(TickInput(((1, table.spec.commands.encode(Add(0))),)))
    replay = tw.Replay(table.save(path, tw.EndReason.error), Counted)
    for _ in range(2):
        STEPS.clear()
        with pytest.raises(tw.StepError):
            replay.seek(1001)
        cost = len(STEPS)
        assert steps_to_seek(replay, table, 999) <= 300
    assert cost <= 300


def test_a_game_whose_copies_go_astray_seeks_quickly_after_one_more_playing(path):
    table = Table(CountedWarming, every=10_000).play(700)
    replay = played_through(table.save(path), CountedWarming)
    assert steps_to_seek(replay, table, 698) > 300
    assert [steps_to_seek(replay, table, tick) for tick in (5, 650, 333, 334)] == [0] * 4


def test_keyframes_of_a_big_state_are_not_held_in_memory(path):
    first = first_checkpoint(spec_of(Heavy), seed=7, tick_rate=1, options=b"", players=PLAYERS)
    table = Table(Heavy, first=first).play(200)
    replay = tw.Replay(table.save(path), Heavy)
    tracemalloc.start()
    replay.seek(200)
    held_bytes, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held_bytes < 200_000
    assert steps_to_seek(replay, table, 103) <= 10


@pytest.mark.parametrize("room_bytes", [0, 500])
def test_a_full_disk_only_slows_seeking(path, monkeypatch, caplog, room_bytes):
    class Cramped(io.BytesIO):
        def write(self, data):
            if self.tell() >= room_bytes:
                raise OSError(errno.ENOSPC, "No space left on device")
            return super().write(data[: room_bytes - self.tell()])

    monkeypatch.setattr(tempfile, "TemporaryFile", lambda buffering: Cramped())
    table = Table().play(1000)
    assert_every_seek_is_right(table, table.save(path), count=10)
    assert ["No space" in message for message in caplog.messages] == [True]


def test_a_late_joiners_replay_starts_where_it_joined(path):
    table = Table(first=Table().play(130).world.checkpoint()).play(100)
    assert_every_seek_is_right(table, table.save(path))
    replay = tw.Replay(path, Tally)
    assert (replay.first_tick, replay.ticks) == (130, 230)
    with pytest.raises(tw.Error, match="from 130 to 230"):
        replay.seek(0)


def test_a_join_that_starts_over_records_from_its_second_state(path):
    table = Table(first=Table().play(50).world.checkpoint())
    table.world = Table().play(80).world
    table.recorder.begin(table.world.checkpoint())
    replay = tw.Replay(table.play(20).save(path), Tally)
    assert (replay.first_tick, replay.ticks) == (80, 100)
    assert tw.checksum(replay.seek(100)) == table.checksums[100]


@pytest.mark.parametrize("tick", [-1, 11, 2.0, True, None])
def test_seeking_outside_the_match_is_refused(path, tick):
    with pytest.raises(tw.Error, match="whole number from 0 to 10"):
        tw.Replay(Table().play(10).save(path), Tally).seek(tick)


@pytest.mark.parametrize("game", [Tally, Warming])
@pytest.mark.parametrize("ticks_late", [0, 40])
def test_a_repair_is_adopted_at_its_tick_whenever_it_was_written(path, game, ticks_late):
    table = Table(game).play(128)
    table.world.game.total += 1
    winning = table.world.checkpoint()
    table.world = World(table.spec, winning)
    table.checksums[128] = tw.checksum(table.world.game)
    table.play(ticks_late).recorder.repaired(winning)
    assert_every_seek_is_right(table, table.play(100).save(path), count=20)
    assert tw.checksum(tw.Replay(path, game).seek(128)) == table.checksums[128]
    assert verify(Recording.read(path), table.spec).checksum == tw.checksum(table.world.game)


def test_playback_reloads_where_the_match_did(path):
    table = Table(Warming).play(70)
    table.step(TickInput(reload=True))
    assert_every_seek_is_right(table, table.play(70).save(path))


def test_the_tick_that_raised_raises_again_and_the_replay_stays_usable(path):
    table = Table().play(100)
    with pytest.raises(tw.StepError):
        table.step(TickInput(((1, table.spec.commands.encode(Add(0))),)))
    replay = tw.Replay(table.save(path, tw.EndReason.error), Tally)
    for _ in range(2):
        with pytest.raises(tw.StepError) as caught:
            replay.seek(101)
        assert (caught.value.tick, caught.value.commands) == (100, ((1, Add(0)),))
        assert tw.checksum(replay.seek(100)) == table.checksums[100]


def test_tick_input_that_the_game_cannot_decode_is_a_format_error(path):
    table = Table().play(5)
    table.recorder.tick(TickInput(((0, b"\x91\x09"),)))
    with pytest.raises(tw.FormatError, match="tick 5 of the replay does not fit"):
        tw.Replay(table.save(path), Tally).seek(6)


@pytest.mark.parametrize(
    ("name", "declared", "message"),
    [
        ("Chess", {"commands": (Add,), "input": Pedal, "version": "1"}, "another game: Tally, not Chess"),
        ("Tally", {"commands": (Add,), "input": Pedal, "version": "2"}, "version '1' of Tally.*yours is '2'"),
    ],
)
def test_another_game_or_version_is_named(path, name, declared, message):
    with pytest.raises(tw.FormatError, match=message):
        tw.Replay(Table().play(5).save(path), tw.game(**declared)(type(name, (Tally,), {})))


def test_a_replay_of_format_1_cannot_follow_a_removed_declaration():
    with pytest.raises(tw.FormatError, match="declares other commands"):
        tw.Replay(SAMPLE, tw.game(commands=(Add,), version="1")(type("Tally", (Tally,), {})))


def test_a_wrong_checksum_with_the_right_16_bits_is_still_found(path):
    table = Table(every=1000).play(20)
    true = [(tick, table.checksums[tick + 1]) for tick in range(20)]
    table.recorder.checked(true[:10], None)
    table.recorder.checked([(tick, checksum ^ (tick == 14) << 40) for tick, checksum in true[10:]], None)
    verification = verify(Recording.read(table.save(path)), spec_of(Tally))
    assert (verification.last_equal_tick, verification.differing_tick, verification.checksum) == (9, 19, None)


def test_checksums_of_ticks_outside_the_replay_are_passed_over(path):
    earlier = Table().play(30)
    table = Table(first=earlier.world.checkpoint(), every=1000).play(10)
    checksums = earlier.checksums | table.checksums | {41: 0}
    table.recorder.checked([(tick, checksums[tick + 1]) for tick in range(25, 41)], 12345)
    recording = Recording.read(table.save(path))
    assert [tick for _, pairs in recording.checks() for tick, _ in pairs] == list(range(30, 40))
    assert verify(recording, table.spec).checksum == table.checksums[40]


def test_a_missing_file_names_the_path(path):
    with pytest.raises(tw.Error, match=r"cannot read the replay .*match\.replay"):
        tw.Replay(path, Tally)
