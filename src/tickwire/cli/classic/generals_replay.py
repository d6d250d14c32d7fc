"""`tickwire generals replay`.

- A mismatch is a frame on which reports differ: the simulations diverged. The players outside the largest group are
  named, or all of them in a tie. The frame is the one on which the reports executed; they were taken a run-ahead
  earlier.
- A missing report is listed apart. The game counts it as a mismatch, but it proves no divergence. A player who has
  quit owes none.
- Commands are all records but those that the game sends by itself: CRCs, the camera, retaliation mode and the closing
  record. Selecting counts. Actions a minute are commands over the time to that player's last record, at 30 frames a
  second.
- A cut-off file is read up to its last whole record, and so is one that ends in zeros. Zeros that begin among a
  record's values cannot be told from real ones, so distrust a mismatch in the very last record of such a file.

Records name a player by the engine's index, which the header does not state. tickwire takes it to be 2 for the first
occupied slot, 3 for the next, and so on. If the reports contradict that, it shows indexes without names.

With `--json` there is one object for each readable file:

- `file`, `map`, `version`, `desync_flag`: The path, and facts from the header.
- `frames`, `records`, `commands`: Totals. For a cut-off file, of the part that was read.
- `complete`, `leftover_bytes`: Whether the closing record is there, and what follows the last whole record.
- `players`: `slot`, `index`, `name`, `human`, `commands`, `apm`.
- `crc_frames`: How many frames hold a report.
- `mismatches`: `frame`, `players` (indexes of the minority), `tie`, `crcs`.
- `missing`: `frame`, `players`.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import BinaryIO

from rich.cells import cell_len

from tickwire.base.errors import Error
from tickwire.base.text import printable
from tickwire.classic.generals import MissingCrc, Record, ReplayPlayer, ReplayReader, compare_logic_crcs
from tickwire.cli.classic.generals_crcs import crc_fields, crc_lines
from tickwire.cli.classic.printing import Fields, Printer, plain
from tickwire.cli.classic.sources import opened
from tickwire.cli.output import EXIT_BAD_INPUT, EXIT_DIFFERS, print_error

_FRAMES_A_SECOND = 30
# The game sends these by itself, so they are not a player's commands.
_AUTOMATIC = frozenset({"CLEAR_GAME_DATA", "LOGIC_CRC", "SET_REPLAY_CAMERA", "ENABLE_RETALIATION_MODE"})


def show_replays(names: list[str], printer: Printer) -> int:
    """The exit status. A bad file does not stop the others."""
    status = 0
    for name in names:
        try:
            with opened(name) as file:
                values, lines = _Summary(file).report(name)
        except Error as error:
            print_error(str(error))
            status = EXIT_BAD_INPUT
            continue
        printer.emit(values, [*lines, ""] if len(names) > 1 else lines)
        if values["mismatches"]:
            status = max(status, EXIT_DIFFERS)
    return status


class _Summary:
    def __init__(self, file: BinaryIO) -> None:
        self._reader = ReplayReader(file)
        self._header = self._reader.header
        self._records = self._last_frame = 0
        self._commands: Counter[int] = Counter()
        self._last_frames: dict[int, int] = {}
        humans = [player.index for player in self._header.players if player.human]
        found = compare_logic_crcs(self._count(), expected=humans)
        # The link from index to name is inferred. Where the records contradict it, no name beats a wrong one.
        fits = set(found.players) <= set(humans)
        self._names = {player.index: player.name for player in self._header.players if fits}
        missing = [
            MissingCrc(absence.frame, players)
            for absence in found.missing
            if (players := tuple(player for player in absence.players if fits or player in found.players))
            # The other reports of a cut-off file's last frame may lie past the cut.
            and (self._reader.complete or absence.frame < self._last_frame)
        ]
        self._crcs = replace(found, missing=missing)

    def _count(self) -> Iterator[Record]:
        for record in self._reader:
            self._records += 1
            self._last_frame = self._last_frames[record.player] = max(record.frame, self._last_frame)
            if record.message.name not in _AUTOMATIC:
                self._commands[record.player] += 1
            yield record

    def report(self, name: str) -> tuple[Fields, list[str]]:
        header, complete = self._header, self._reader.complete
        frames = (complete and header.frames) or self._last_frame
        players = [self._player_fields(player) for player in header.players]
        values = {
            "file": name, "map": header.map, "version": header.version, "frames": frames,
            "records": self._records, "commands": self._commands.total(), "complete": complete,
            "leftover_bytes": self._reader.leftover_bytes, "desync_flag": header.desync, "players": players,
            **crc_fields(self._crcs),
        }  # fmt: skip
        minutes, seconds = divmod(frames // _FRAMES_A_SECOND, 60)
        lines = [
            f"{header.map}, {header.version}",
            f"{minutes}:{seconds:02} long: {frames} frames, {self._records} records, {values['commands']} commands",
            *_table(players),
            *crc_lines(self._crcs, self._label),
        ]
        if header.desync:
            lines.append("The game itself flagged a mismatch.")
        if not complete:
            lines.append(
                f"Incomplete: the recording is cut off. Read up to its last whole record, on frame {frames}; "
                f"{self._reader.leftover_bytes} byte(s) were left over."
            )
        return values, [name, *(f"  {line}" for line in lines)]

    def _player_fields(self, player: ReplayPlayer) -> Fields:
        if not (player.human and self._names):
            return {**plain(player), "commands": None, "apm": None}
        commands = self._commands[player.index]
        minutes = self._last_frames.get(player.index, 0) / _FRAMES_A_SECOND / 60
        return {
            **plain(player),
            "commands": commands,
            "apm": round(commands / minutes, 1) if minutes else 0.0,
        }

    def _label(self, index: int) -> str:
        return f"{self._names[index]} (player {index})" if index in self._names else f"player {index}"


def _table(players: list[Fields]) -> list[str]:
    names = [printable(player["name"]) for player in players]
    width = max(map(cell_len, ["name", *names]))
    rows = [f"slot  player  {'name':{width}}  commands  a minute"]
    for player, name in zip(players, names, strict=True):
        counts = "" if player["apm"] is None else f"{player['commands']:10}{player['apm']:10.0f}"
        rows.append(
            f"{player['slot']:4}  {player['index']:6}  {name}{' ' * (width - cell_len(name))}{counts}".rstrip()
        )
    return rows
