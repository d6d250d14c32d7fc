"""Codes of eight characters: how one follows from an invite, how it is typed, and the invite sealed under it.

- Code: SHA-256 of `tickwire code`, the room, the host key's fingerprint and the invite's token, as a big-endian
  number. Its lowest eight digits in base 29, lowest first, index `0123456789ACDEFGHJKMNPQRTVWXY`. A dash follows the
  fourth.
- Handle, key: The first 16 and the last 32 bytes of scrypt of the code, with the salt `tickwire code`, N = 2,048, r =
  8 and p = 1.
- Sealed invite: ChaCha20-Poly1305 of the fingerprint and the token under that key. The room is the associated data,
  and its first 12 bytes are the nonce.
- Owner: 16 bytes of HMAC-SHA256 of `tickwire code owner` under the host's secret key.

A joiner takes a sealed invite only if the code follows from what it holds. A relay keeps a handle for the room and the
owner that first posted it, until that room closes.

Typing may differ in case, spaces, dashes and full-width characters, and by O for 0, I or L for 1, Z for 2, S for 5, B
for 8, U for V, or a Cyrillic or Greek twin of a letter. The code may be spelled in the NATO alphabet, or stand in a
sentence.
"""

import hashlib
import re
import unicodedata

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from tickwire.lobby.codes import CodeError
from tickwire.transport.keys import FINGERPRINT_BYTES

# No two of these are easily taken for each other. The letters that are left out read as the ones they resemble.
ALPHABET = "0123456789ACDEFGHJKMNPQRTVWXY"
CODE_CHARS = 8
HANDLE_BYTES = 16
# A chat message with a code in it.
MAX_CODE_TEXT_CHARS = 2000

# Cyrillic and Greek capitals, as a keyboard with that layout types them.
_FOREIGN = str.maketrans(
    "\u0410\u0412\u0415\u0417\u041a\u041c\u041d\u041e\u0420\u0421\u0422\u0423\u0425\u0405\u0406\u0408"
    "\u0391\u0392\u0395\u0396\u0397\u0399\u039a\u039c\u039d\u039f\u03a1\u03a4\u03a5\u03a7\u00d8",
    "ABE3KMHOPCTYXSIJABEZHIKMNOPTYX0",
)
_LOOK_ALIKES = str.maketrans("OILZSBU", "011258V")
_DIGIT_WORDS = "ZERO ONE TWO THREE FOUR FIVE SIX SEVEN EIGHT NINE"
_LETTER_WORDS = (
    "ALFA ALPHA BRAVO CHARLIE DELTA ECHO FOXTROT GOLF HOTEL INDIA JULIET JULIETT KILO LIMA MIKE NOVEMBER OSCAR "
    "PAPA QUEBEC ROMEO SIERRA TANGO UNIFORM VICTOR WHISKEY WHISKY XRAY YANKEE ZULU"
)
_SPOKEN = {
    **{word: str(digit) for digit, word in enumerate(_DIGIT_WORDS.split())},
    **{word: word[0] for word in _LETTER_WORDS.split()},
    "OH": "0",
    "NINER": "9",
    "RAY": "",  # after its X
    "DASH": "",
    "HYPHEN": "",
    "MINUS": "",
}
_DASHES = re.compile(r"[\u2010-\u2015\u2212\u30fc]")
_LABEL = re.compile(r"\A\W*(?:[^\W\d]+\s+){0,2}code\s*[:=]", re.IGNORECASE)
_ADDRESS = re.compile(r"[^\W_][.:][^\W_]|::|localhost", re.IGNORECASE)
_DOTTED_HALVES = re.compile(r"\W*\w{4}\.\w{4}\W*")
_AMONG_WORDS = re.compile(r"(?<![^\W_])(?<!\w[-.])(?=([^\W_]{4}( ?- ?| |)[^\W_]{4})(?![^\W_]|[-.:]\w))")


def code_of(room: bytes, fingerprint: bytes, token: bytes) -> str:
    """It follows from the invite, so every host of a match has the same one, and a kick replaces it."""
    number = int.from_bytes(hashlib.sha256(b"tickwire code" + room + fingerprint + token).digest())
    digits = [ALPHABET[number // len(ALPHABET) ** place % len(ALPHABET)] for place in range(CODE_CHARS)]
    return _written("".join(digits))


def is_code(text: str) -> bool:
    """Whether it is written exactly as `code_of` writes one."""
    return _read(text) == text


def find_code(text: str) -> str | None:
    """The one code in `text`, as `code_of` writes it, however it was typed or spelled out."""
    if len(text) > MAX_CODE_TEXT_CHARS:
        return None
    text = _LABEL.sub("", _plain(text))
    if not holds_address(text):
        words = re.findall(r"[^\W_]+", text.upper())
        for joined in ("".join(words), "".join(_SPOKEN.get(word, word) for word in words)):
            if code := _read(joined):
                return code
    return _among_words(text)


def holds_address(text: str) -> bool:
    """Whether it has a port, an IP address or a dotted name. A name by itself could as well be a mistyped code."""
    return bool(_ADDRESS.search(_LABEL.sub("", text))) and not _DOTTED_HALVES.fullmatch(text)


class CodeKey:
    """A relay files a match under the `handle`, and is never told the code or the invite.

    Whoever sees either part can test guesses at the code, so each must cost a scrypt. That is as slow as a frame
    can bear, since a kick makes a new code in mid-match.
    """

    def __init__(self, code: str) -> None:
        stretched = Scrypt(b"tickwire code", HANDLE_BYTES + 32, n=2**11, r=8, p=1).derive(code.encode())
        self.code = code
        self.handle = stretched[:HANDLE_BYTES]
        self._cipher = ChaCha20Poly1305(stretched[HANDLE_BYTES:])

    def seal(self, room: bytes, fingerprint: bytes, token: bytes) -> bytes:
        # One code in one room only ever seals one invite, so the room can be the nonce.
        return self._cipher.encrypt(room[:12], fingerprint + token, room)

    def open(self, room: bytes, sealed: bytes) -> tuple[bytes, bytes] | None:
        """The fingerprint and the token, if they are those from which this code follows."""
        try:
            plain = self._cipher.decrypt(room[:12], sealed, room)
        except InvalidTag:
            return None
        parts = plain[:FINGERPRINT_BYTES], plain[FINGERPRINT_BYTES:]
        return parts if code_of(room, *parts) == self.code else None


def _plain(text: str) -> str:
    """Without full-width forms, invisible characters, and what autocorrection makes of a dash or an x."""
    shown = (char for char in unicodedata.normalize("NFKC", text) if unicodedata.category(char) != "Cf")
    return _DASHES.sub("-", "".join(shown)).replace("\u00d7", "X")


def _read(typed: str) -> str | None:
    characters = re.sub("[ -]", "", typed).upper().translate(_FOREIGN).translate(_LOOK_ALIKES)
    is_code = len(characters) == CODE_CHARS and all(char in ALPHABET for char in characters)
    return _written(characters) if is_code else None


def _among_words(text: str) -> str | None:
    """Many words have eight letters, so a code must stand out: best by its dash, or else by digits or capitals."""
    ranked: dict[tuple[bool, ...], set[str]] = {}
    needs_dash = holds_address(text)
    for typed, gap in _AMONG_WORDS.findall(text):
        halves = (typed[:4], typed[-4:]) if gap == " " else (typed,)
        has_dash, is_marked = (
            "-" in gap,
            all(half.isupper() or any(map(str.isdigit, half)) for half in halves),
        )
        if (has_dash or (is_marked and not needs_dash)) and (code := _read(typed)):
            is_exact = typed[:4] + typed[-4:] == code.replace("-", "")
            ranked.setdefault((has_dash, is_marked, is_exact), set()).add(code)
    found = ranked[max(ranked)] if ranked else set()
    if len(found) > 1:
        raise CodeError(
            f"this text holds {len(found)} things that could be a code. Type only the one you mean."
        )
    return next(iter(found), None)


def _written(characters: str) -> str:
    return f"{characters[:4]}-{characters[4:]}"
