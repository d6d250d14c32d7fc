"""Shows a match between bots: live in a terminal, and as plain lines anywhere else."""

import time

from rich import box
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.panel import Panel
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from tickwire.base.text import printable
from tickwire.cli.demo import ascii_art
from tickwire.cli.demo.bot_match import Incident, MatchProgress, play
from tickwire.cli.demo.messages import Desynced, Planted, Status
from tickwire.demos.catalog import DEMOS

REFRESH_SECONDS, PLAIN_LINE_SECONDS = 0.08, 2
# The lines of the live view that are neither the picture nor a player.
FRAME_LINES = 6


def watch(match: MatchProgress, console: Console) -> None:
    plan, demo = match.plan, DEMOS[match.plan.demo]
    conditions = f"{plan.loss * 100:g}% loss, {plan.delay_seconds * 1000:g} ms each way"
    details = f": {demo.mode}, {match.process_count} processes on loopback UDP, {conditions}"
    console.print(Text.assemble((demo.name, "bold"), details), soft_wrap=True)
    told = plain_lines = 0
    next_refresh_at = 0.0

    def show() -> None:
        nonlocal told, plain_lines, next_refresh_at
        for seconds, incident in match.incidents[told:]:
            # A narrow terminal would break the report's lines in the middle of a word.
            console.print(describe(incident, seconds), soft_wrap=not console.is_terminal)
        told = len(match.incidents)
        if console.is_interactive:
            if time.monotonic() >= next_refresh_at:
                next_refresh_at = time.monotonic() + REFRESH_SECONDS
                live.update(live_view(match, console), refresh=True)
        elif (
            not plan.desync
            and match.scene.ticks_played > (plain_lines + 1) * PLAIN_LINE_SECONDS * demo.tick_rate
        ):
            plain_lines += 1
            console.print(plain_line(match.rows()[-1][1]), soft_wrap=True)

    live = Live(console=console, auto_refresh=False, transient=True)
    try:
        if console.is_interactive:
            live.start()
        play(match, show)
    finally:
        live.stop()
    console.print(Group("", table(match, final=True), "", result_line(match)))


def describe(incident: Incident, seconds: float) -> Text:
    def stamped(words: str, style: str) -> Text:
        return Text.assemble((f"+{seconds:.1f} s  ", "dim"), (words, style))

    if isinstance(incident, Planted):
        return Text("\n") + stamped(f"planted a fault in player {incident.player}'s process", "yellow")
    if isinstance(incident, Desynced):
        report = Text("\n".join(map(printable, incident.report.split("\n"))))
        report.highlight_regex(r"\A.+(\n.+)*", "bold")  # the headline
        report.highlight_regex(r"(?m)^ +\d+ \| .*", "bold red")  # the quoted line of the game
        return Text.assemble(stamped("every player is told:", "red"), "\n\n", report, "\n")
    players = ", ".join(f"player {player}" for player in incident.players)
    return stamped(f"repaired {players} on tick {incident.tick}; the match goes on", "bold green")


def plain_line(status: Status) -> str:
    rates = f"{status.bytes_up_per_second:,.0f} B/s up, {status.bytes_down_per_second:,.0f} B/s down"
    return f"player {status.player}: tick {status.tick}, delay {milliseconds(status.delay_seconds)}, {rates}"


def live_view(match: MatchProgress, console: Console) -> RenderableType:
    total = match.plan.options(DEMOS[match.plan.demo].tick_rate).match_ticks
    parts: list[RenderableType] = [
        table(match, final=False),
        ProgressBar(total, match.scene.ticks_played, width=ascii_art.COLUMNS + 2),
    ]
    if console.height >= ascii_art.ROWS + match.process_count + FRAME_LINES:
        field = ascii_art.render(match.scene.marks)
        return Group(
            Panel(field, box.ROUNDED, width=ascii_art.COLUMNS + 2, padding=0, border_style="dim"), *parts
        )
    return Group(*parts)


def table(match: MatchProgress, *, final: bool) -> Table:
    rolls_back = DEMOS[match.plan.demo].mode == "rollback"
    headings = ["tick", "delay", "up B/s", "down B/s", *["rollbacks"] * rolls_back]
    grid = Table("", box=None, header_style="dim", pad_edge=False)
    for heading in headings if final else [*headings, "round trip", "loss"]:
        grid.add_column(heading, justify="right")
    if final:
        grid.add_column("checksum", justify="right", overflow="fold")
    if final and match.has_server:
        grid.add_column("the server had", justify="right", overflow="fold")
    for index, status in match.rows():
        name = "server" if status.player is None else f"player {status.player}"
        cells: list[str | Text] = [
            Text(name, ascii_art.style_of(status.colour)),
            str(status.tick),
            milliseconds(status.delay_seconds),
            f"{status.bytes_up_per_second:,.0f}",
            f"{status.bytes_down_per_second:,.0f}",
            *[str(status.rollbacks)] * rolls_back,
        ]
        if not final:
            cells += [milliseconds(status.rtt_seconds), f"{status.loss:.0%}"]
        elif status.player is not None:
            cells.append(
                Text(match.endings[index].checksum or "-", "green" if match.agrees(index) else "bold red")
            )
            cells += [match.expected_checksum(index) or "-"] * match.has_server
        grid.add_row(*cells)
    return grid


def result_line(match: MatchProgress) -> Text:
    if match.has_server:
        agreed, differed = "every client's latest frame is what the server had", "a client's frame differs"
    else:
        agreed, differed = "every player ended in the same state", "the checksums differ"
    if match.in_sync:
        return Text(f"in sync: {agreed}", "bold green")
    return Text(f"out of sync: {differed}", "bold red")


def milliseconds(seconds: float | None) -> str:
    return "-" if seconds is None else f"{seconds * 1000:.0f} ms"
