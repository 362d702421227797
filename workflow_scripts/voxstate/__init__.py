"""Estimate a speaker's state from speech.

Studies are run with `voxstate run`. This module exports the API for saved models.
"""

from typing import TYPE_CHECKING, Any

from voxstate.core.errors import InputError

if TYPE_CHECKING:
    from voxstate.inference.scoring import Score, Scorer, load_model

__all__ = ["InputError", "Score", "Scorer", "load_model"]


def __getattr__(name: str) -> Any:
    """Import `name` on first use, so that planning a study does not import SciPy."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from voxstate.inference import scoring

    return getattr(scoring, name)
