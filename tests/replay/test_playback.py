import random

import pytest

import tickwire as tw
from tests.replay.games import Add, Pedal, Table, Tally
from tickwire.model.declaration import spec_of
from tickwire.replay import keyframes
from tickwire.replay.reader import Recording
from tickwire.replay.verification import verify
from tickwire.sim.checkpoint import TickInput
from tickwire.sim.world import World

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
    assert len(STEPS) < 2 * (50 + keyframes.LEAST_SPACING_TICKS)


@pytest.mark.parametrize(("limit", "value"), [("MAX_KEYFRAMES", 2), ("MAX_KEYFRAME_BYTES", 1)])
def test_keyframes_thin_out_at_their_limits(path, monkeypatch, limit, value):
    monkeypatch.setattr(keyframes, limit, value)
    replay = tw.Replay(Table(Counted).play(700).save(path), Counted)
    replay.seek(700)
    STEPS.clear()
    assert replay.seek(650).ticks == 650
    assert STEPS[0] == (512 if limit == "MAX_KEYFRAMES" else 0)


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
        ("Tally", {"commands": (Add,), "version": "1"}, "declares other commands"),
    ],
)
def test_another_game_or_version_is_named(path, name, declared, message):
    with pytest.raises(tw.FormatError, match=message):
        tw.Replay(Table().play(5).save(path), tw.game(**declared)(type(name, (Tally,), {})))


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
    assert list(recording.checked_ticks) == list(range(30, 40))
    assert verify(recording, table.spec).checksum == table.checksums[40]


def test_a_missing_file_names_the_path(path):
    with pytest.raises(tw.Error, match=r"cannot read the replay .*match\.replay"):
        tw.Replay(path, Tally)
