"""Reader for ELAN's EAF files, through pympi."""

import math
from pathlib import Path
from typing import Any

from voxstate.core.errors import InputError
from voxstate.io.turns.records import Turn, TurnQuery
from voxstate.io.turns.tiers import Tiers


def read_elan_tiers(path: Path, query: TurnQuery) -> Tiers:
    """Return the independent tiers at `path`, and any dependent one that `query` names.

    A tier is named by its PARTICIPANT attribute if only that matches `query`.
    """
    from pympi import Eaf

    try:
        document = Eaf(str(path), suppress_version_warning=True)
        attributes_by_tier = {
            name: document.get_parameters_for_tier(name) for name in document.get_tier_names()
        }
        tiers = {
            name: _read_intervals(document, name)
            for name, attributes in attributes_by_tier.items()
            if not attributes.get("PARENT_REF") or query.is_participant(name)
        }
    except Exception:  # pympi raises Exception itself for invalid XML.
        raise InputError(
            f"{path.name}, line 1: invalid ELAN file; open it in ELAN and save it again"
        ) from None
    participants = {
        name: attributes_by_tier[name].get("PARTICIPANT") for name in tiers if tiers[name]
    }
    matching_tiers = [name for name in participants if query.is_participant(participants[name])]
    if len(matching_tiers) == 1 and not any(map(query.is_participant, participants)):
        tiers[participants[matching_tiers[0]]] = tiers.pop(matching_tiers[0])
    return tiers


def _read_intervals(document: Any, tier_name: str) -> list[Turn]:
    """Return the annotations of `tier_name`. Unlike in a TextGrid, an empty one is no gap."""
    intervals = []
    tier_number = list(document.get_tier_names()).index(tier_name) + 1
    annotations = document.get_annotation_data_for_tier(tier_name)
    for number, (start_ms, end_ms, text, *_) in enumerate(annotations, start=1):
        start, end = (math.nan if time is None else time / 1000 for time in (start_ms, end_ms))
        location = f"annotation {number} of tier {tier_number}"  # A tier name can be personal.
        intervals.append(Turn(start, end, None, location, text.strip()))
    return intervals
