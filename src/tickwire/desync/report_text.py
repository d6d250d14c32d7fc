"""A report as text for people: one screen of ASCII, whatever the report holds."""

import textwrap

from tickwire.desync.report_data import Entry, ReportData
from tickwire.desync.sites import Site, plain

WIDTH = 100
# Beyond the first difference. With these, a usual report fits 24 rows.
MAX_OTHERS_SHOWN = 4
MAX_HAZARDS_SHOWN = 3
MAX_SENTENCE_CHARS = 270


def format_report(data: ReportData, own_value: str = "") -> str:
    first, others = data.entries[:1], data.entries[1 : MAX_OTHERS_SHOWN + 1]
    unlisted = data.total - len(first) - len(others)
    hazards = data.hazards[:MAX_HAZARDS_SHOWN]
    paragraphs = [
        _wrap(data.headline),
        [
            *["The line to change:"] * bool(data.cause_site),
            *_quote(data.cause_site),
            *_wrap(data.cause_detail, "  "),
            *_wrap(own_value and f"On this machine it is {own_value}. Nobody else is shown that.", "  "),
        ],
        [*(_in_full(first[0], data.cause_site) if first else _quote(data.site)), *_wrap(data.detail, "  ")],
        _wrap(data.cause and f"Likely cause: {data.cause}"),
        _listed("Also different:", list(map(_in_brief, others)), unlisted),
        _listed(
            "Not the same on every machine:",
            [f"{plain(hazard.name, 40)}{_at(hazard.site)}" for hazard in hazards],
            len(data.hazards) - len(hazards),
        ),
        _wrap(" ".join(data.notes)),
    ]
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)


def _wrap(text: str, indent: str = "") -> list[str]:
    return textwrap.wrap(
        plain(text, MAX_SENTENCE_CHARS), WIDTH, initial_indent=indent, subsequent_indent=indent
    )


def _listed(title: str, lines: list[str], unlisted: int) -> list[str]:
    more = [f"  and {unlisted:,} more"] if unlisted > 0 else []
    return [title, *(f"  {plain(line, WIDTH - 2)}" for line in lines), *more] if lines else []


def _in_full(entry: Entry, quoted: Site | None) -> list[str]:
    expected, actual = _contrast(entry, WIDTH - 14)
    title = f"{entry.path}: {entry.note}" if entry.note else entry.path
    lines = [f"  {plain(title, WIDTH - 2)}", f"    expected  {expected}", f"    actual    {actual}"]
    return lines + _quote(entry.site)[: 1 if str(entry.site) == str(quoted) else None]


def _quote(site: Site | None) -> list[str]:
    if site is None:
        return []
    function = f", in {site.function}" if site.function else ""
    callers = f", called from {', from '.join(site.callers)}" if site.callers else ""
    place = f"  {plain(f'{site}{function}{callers}', WIDTH - 2)}"
    return [place, f"    {plain(f'{site.line} | {site.source}', WIDTH - 4)}"] if site.source else [place]


def _in_brief(entry: Entry) -> str:
    expected, actual = _contrast(entry, 24)
    line = f"{plain(entry.path, 44)}: {plain(entry.note, 48) or f'{expected} -> {actual}'}"
    return line + _at(entry.site) if len(line + _at(entry.site)) <= WIDTH - 2 else line


def _at(site: Site | None) -> str:
    return f" at {site}" if site else ""


def _contrast(entry: Entry, max_chars: int) -> list[str]:
    """Both values, cut so that the first place where they differ still shows."""
    texts = [plain(value.text, 4 * WIDTH) for value in (entry.expected, entry.actual)]
    common = next((n for n, (a, b) in enumerate(zip(*texts, strict=False)) if a != b), min(map(len, texts)))
    if max(map(len, texts)) > max_chars and common > max_chars // 2:
        texts = [f"...{text[common - max_chars // 3 :]}" for text in texts]
    return [text if len(text) <= max_chars else f"{text[: max_chars - 3]}..." for text in texts]
