"""Errors that the user can fix, which are shown without a traceback."""

import difflib
import importlib.util
from collections.abc import Iterable

# For each extra of the package: the module that it installs, and what to tell a user without it.
EXTRAS = {
    "opensmile": (
        "opensmile",
        "It computes the ComParE features. Its licence allows research use only, and covers the "
        "features and any model made from them. Features that you already have need no openSMILE: "
        "give them as `features: {table: FILE}`.",
    ),
    "praat": ("parselmouth", "It runs Praat, whose licence is the GPL."),
    "pretrained": ("transformers", "It runs the pretrained encoder."),
}
MAX_LISTED_NAMES = 30


class InputError(Exception):
    """The settings or the data are invalid. The message says why, and what to do."""


class BadAudioError(InputError):
    """One recording is unusable. The message contains no path, so a report may quote it."""


class UndeclaredChannelError(BadAudioError):
    """A file's channels contain different signals, and no `channel` selects the speaker's."""


def format_suggestion(name: str, valid_names: Iterable[str]) -> str:
    """Return a sentence that suggests the closest of `valid_names` to `name`, or lists them."""
    candidates = list(valid_names)
    if matches := difflib.get_close_matches(name, candidates, n=1, cutoff=0.5):
        return f"Did you mean '{matches[0]}'?"
    return f"Known: {', '.join(candidates[:MAX_LISTED_NAMES])}."


def require_extra(extra: str) -> None:
    """Raise InputError with the install command unless the optional `extra` is installed."""
    module, purpose = EXTRAS[extra]
    if importlib.util.find_spec(module) is None:
        raise InputError(
            f"{module} is not installed: `pip install '.[{extra}]'` in a checkout. {purpose}"
        )
