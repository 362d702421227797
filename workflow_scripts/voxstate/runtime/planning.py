"""Marks for code that has no effect on what a job computes, and so is left out of cache keys.

A whole module is marked by `PLANNING_ONLY = True` at its top level.
"""

from collections.abc import Callable
from typing import Any


def planning_only[Function: Callable[..., Any]](function: Function) -> Function:
    """Exclude `function` from code hashes. This must be its innermost decorator."""
    return function
