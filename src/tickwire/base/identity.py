"""Which game a program runs. A join, a save and a replay all compare it in the same way."""

import msgspec

from tickwire.base.text import printable

# Of a game's name or version, when a message quotes it.
_QUOTED_CHARS = 100

# Of `tw.host` and `tw.join`, and of `tw.serve` and `tw.connect`.
MATCH_MODE, SNAPSHOT_MODE = "match", "snapshot"
_JOIN_CALLS = {MATCH_MODE: "tw.join", SNAPSHOT_MODE: "tw.connect"}
_INSTALLS = {
    "NumPy 1": 'pip install "numpy<2"',
    "pygame": "pip uninstall pygame-ce, then pip install pygame",
    "pygame-ce": "pip uninstall pygame, then pip install pygame-ce",
}


class Identity(msgspec.Struct, frozen=True):
    """What two programs must share to play together. `declarations` is a digest.

    `libraries` has the installed kind of each library whose kinds would make the game's rules come out differently.
    """

    mode: str
    game: str
    version: str
    declarations: bytes
    libraries: dict[str, str] = msgspec.field(default_factory=dict)

    def library_mismatch(self, host: "Identity") -> str | None:
        """Why this program would drift apart from `host`, though it is the same game."""
        for library, kind in host.libraries.items():
            if (own := self.libraries.get(library, kind)) != kind:
                return (
                    f"the host has {kind} and you have {printable(own, _QUOTED_CHARS)}. This game's rules use it, "
                    f"and the two compute differently. To get the host's: {_INSTALLS.get(kind, 'pip install -U numpy')}"
                )
        return None

    def mismatch(self, other: "Identity", holder: str, cure: str) -> str | None:
        """Why `other` does not fit this program, if it does not. `holder` has it, as in "the save"."""
        game, version, mode = (
            printable(text, _QUOTED_CHARS) for text in (other.game, other.version, other.mode)
        )
        if other.game != self.game:
            return f"{holder} is from another game: {game}, not {printable(self.game, _QUOTED_CHARS)}. {cure}"
        if other.mode != self.mode:
            return f"{holder} runs in {mode} mode. Use {_JOIN_CALLS.get(mode, 'that mode')} to join it."
        if other.version != self.version:
            own_version = printable(self.version, _QUOTED_CHARS)
            return f"{holder} is from version '{version}' of {game}, and yours is '{own_version}'. {cure}"
        if other.declarations != self.declarations:
            return (
                f"{holder} is from another version of {game}, which declares other commands, input, options or "
                f"replicated classes. {cure}"
            )
        return None
