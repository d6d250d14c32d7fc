"""Reports as files and messages."""

import json
import zlib
from pathlib import Path

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tickwire as tw
from tests.desync.sides import findings_of
from tests.desync.test_blame import extra_draw, field
from tickwire.base import envelope
from tickwire.desync.finding import MAX_PATHS, Finding, Mismatch, Write, WriteLog
from tickwire.desync.hazards import Hazard, Kind
from tickwire.desync.report import MAX_REPORT_BYTES, Basis, build_report, decode_report, encode_report
from tickwire.desync.sites import Site
from tickwire.desync.values import Value
from tickwire.desync.work import finish

SAMPLE = Path(__file__).parent / "samples" / "version1.report"
HOSTILE = "\x1b[2J\n\r[bold]\u202e\u00e9{0}%s" * 400


def test_the_stored_sample_opens():
    report = decode_report(SAMPLE.read_bytes())
    first = report.differences[0]
    assert (report.tick, report.players, report.outside_step) == (3, (1,), False)
    assert (first.path, first.expected, first.actual, first.where) == (
        "game.value",
        "sword",
        "\u00e9p\u00e9e",
        "interface.py:61",
    )


def test_a_report_survives_encoding():
    findings = findings_of(field(extra_draw))
    report = finish(build_report(tick=0, players={1: "Bea"}, basis=Basis.majority, **findings))
    again = decode_report(encode_report(report))
    assert (again, str(again), again.differences) == (report, str(report), report.differences)
    assert isinstance(again, tw.Report)
    assert tw.Desync(0, (1,), report) in {tw.Desync(0, (1,), again)}


def test_the_command_shows_both_strings_on_an_ascii_console(python):
    shown = python("-m", "tickwire", "report", SAMPLE)
    assert shown.returncode == 0
    assert "'sword'" in shown.stdout
    assert r"'\xe9p\xe9e'" in shown.stdout
    facts = json.loads(python("-m", "tickwire", "report", SAMPLE, "--json").stdout)
    assert (facts["tick"], facts["names"], facts["differences"][0]["path"]) == (3, ["Bea"], "game.value")


def test_the_command_names_a_file_it_cannot_read(python):
    shown = python("-m", "tickwire", "report", "nothing.report")
    assert (shown.returncode, "nothing.report" in shown.stderr, "Traceback" in shown.stderr) == (
        2,
        True,
        False,
    )


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "truncated"),
        (b"\x89PNG\r\n", "not a tickwire report"),
        (b"x" * (MAX_REPORT_BYTES + 1), "not a tickwire report"),
        (envelope.wrap("replay", 1, b""), "but a replay"),
        (envelope.wrap("report", 2, b""), "newer"),
        (envelope.wrap("report", 1, b"\x90"), "damaged"),
        (envelope.wrap("report", 1, bytes(MAX_REPORT_BYTES + 1)), "limit"),
    ],
    ids=range(7),
)
def test_a_bad_file_says_what_is_wrong(data, message):
    with pytest.raises(tw.FormatError, match=message):
        decode_report(data)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: data + b"\n",
        lambda data: data.decode(errors="replace").encode(),
    ],
    ids=["line endings", "byte order mark", "final newline", "pasted as text"],
)
def test_a_report_that_was_handled_as_text_is_refused(spoil):
    with pytest.raises(tw.FormatError):
        decode_report(spoil(SAMPLE.read_bytes()))


def test_every_truncation_is_called_one():
    data = SAMPLE.read_bytes()
    for length in range(len(data)):
        with pytest.raises(tw.FormatError, match="truncated"):
            decode_report(data[:length])


def mutated(data, edits):
    changed = bytearray(data)
    for place, byte in edits:
        changed[place % len(changed)] = byte
    return bytes(changed)


def assert_fits_a_screen(report):
    lines = str(report).split("\n")
    assert len(lines) <= 40
    assert all(len(line) <= 100 and line.isascii() and line.isprintable() for line in lines)


EDITS = st.lists(st.tuples(st.integers(0, 1 << 16), st.integers(0, 255)), max_size=4)


@settings(max_examples=300)
@given(st.binary(max_size=60), EDITS)
def test_any_bytes_give_a_report_or_a_format_error(noise, edits):
    body = zlib.decompress(SAMPLE.read_bytes().partition(b"\n")[2])
    for data in (noise, envelope.wrap("report", 1, noise), envelope.wrap("report", 1, mutated(body, edits))):
        try:
            report = decode_report(data)
        except tw.FormatError:
            continue
        assert_fits_a_screen(report)


@pytest.fixture(scope="module")
def findings():
    return findings_of(field(extra_draw))


@settings(max_examples=200)
@given(edits=EDITS, side=st.sampled_from(["right", "wrong"]))
def test_any_finding_that_decodes_gives_a_report(findings, edits, side):
    try:
        forged = msgspec.msgpack.decode(mutated(msgspec.msgpack.encode(findings[side]), edits), type=Finding)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return
    report = finish(
        build_report(tick=0, players={1: "Bea"}, basis=Basis.majority, **findings | {side: forged})
    )
    assert_fits_a_screen(decode_report(encode_report(report)))


@pytest.mark.parametrize("scale", [1, 100])
def test_hostile_text_stays_text_and_the_report_stays_small(scale):
    text = HOSTILE * scale
    site = Site(text, 2**63, text, text)

    def finding(value):
        paths = [f"{number}{text}" for number in range(MAX_PATHS)]
        return Finding(
            mismatches=[Mismatch(path, Value(text, bytes(9000)), Value(text), note=text) for path in paths],
            total=2**63,
            write_logs=[WriteLog(path, [Write(5, 0, 0, value)]) for path in paths],
            sites=[site],
            hazards=[Hazard(Kind.clock, f"{number}{text}", 0, site) for number in range(12)],
            problem=text,
        )

    names = dict.fromkeys(range(64), text)
    report = finish(
        build_report(tick=0, players=names, basis=Basis.reproducible, right=finding(1), wrong=finding(2))
    )
    assert_fits_a_screen(decode_report(encode_report(report)))
    assert report.differences[0].where.isprintable()
