"""The digest that identifies a study across runs.

Saved models and output directories store this digest, so the hashed text is a file format. It is
written out here, and depends on no class name and no `repr`.
"""

import hashlib
import os

DIGEST_LENGTH = 16
_NAMED_ESCAPES = {"\\": r"\\", "\t": r"\t", "\n": r"\n", "\r": r"\r"}


def compute_study_identity(
    manifest: str, target: str, task: str, thresholds: tuple[float, float] | None
) -> str:
    """Return the hex digest of the settings `manifest`, `target`, `task` and `thresholds`.

    `thresholds` is (low, high). The hashed text has the form
    `('m.csv', 'bdi', 'auto', Thresholds(low=9.0, high=20.0))`, or ends in `None)`.
    """
    fields = [_quote_text(text) for text in (os.path.normpath(manifest), target, task)]
    if thresholds is None:
        fields.append("None")
    else:
        low, high = thresholds
        fields.append(f"Thresholds(low={float(low)}, high={float(high)})")
    identity_text = f"({', '.join(fields)})"
    return hashlib.sha256(identity_text.encode()).hexdigest()[:DIGEST_LENGTH]


def _quote_text(text: str) -> str:
    """Return `text` in single quotes, or in double quotes if that avoids escaping a quote."""
    quote = '"' if "'" in text and '"' not in text else "'"
    return quote + "".join(_escape_character(character, quote) for character in text) + quote


def _escape_character(character: str, quote: str) -> str:
    if character == quote:
        return f"\\{quote}"
    if character in _NAMED_ESCAPES:
        return _NAMED_ESCAPES[character]
    if character.isprintable():
        return character
    code_point = ord(character)
    if code_point <= 0xFF:
        return f"\\x{code_point:02x}"
    return f"\\u{code_point:04x}" if code_point <= 0xFFFF else f"\\U{code_point:08x}"
