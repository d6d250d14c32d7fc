"""Words for a comparison of logic CRCs, from a replay or from a capture."""

from collections.abc import Callable, Iterable

from tickwire.classic.generals import CrcComparison
from tickwire.cli.classic.printing import Fields, plain


def crc_fields(found: CrcComparison) -> Fields:
    return {
        "crc_frames": found.crc_frames,
        "mismatches": plain(found.mismatches),
        "missing": plain(found.missing),
    }


def crc_lines(found: CrcComparison, label: Callable[[int], str]) -> list[str]:
    def labels(players: Iterable[int]) -> str:
        return ", ".join(map(label, players))

    if found.mismatches:
        first = found.mismatches[0]
        blame = "No majority among" if first.tie else "In the minority:"
        lines = [
            f"Logic CRC mismatch: the simulations diverged. The first reports that differ are on frame {first.frame}.",
            f"  {blame} {labels(first.players)}",
            *(f"  {crc:08X}  {label(player)}" for player, crc in sorted(first.crcs.items())),
            f"  {len(found.mismatches)} of {found.crc_frames} checked frames differ.",
        ]
    elif len(found.players) > 1:
        lines = [f"Logic CRCs agree on all {found.crc_frames} checked frame(s)."]
    else:
        lines = [
            f"Logic CRCs: nothing to compare, as {'only one player' if found.players else 'nobody'} reports."
        ]
    if found.missing:
        lines.append(
            f"Missing logic CRC reports on {len(found.missing)} frame(s), first on frame {found.missing[0].frame} "
            f"from {labels(found.missing[0].players)}. That alone does not show a divergence."
        )
    return lines
