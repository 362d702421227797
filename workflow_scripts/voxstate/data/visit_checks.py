"""Unify the spellings of a manifest's visits, and check that their times are known."""

from collections import Counter, defaultdict

from voxstate.config.schema import Settings
from voxstate.data.segments import Manifest
from voxstate.data.visits import VisitKey, VisitTimeline, build_timeline, parse_visits
from voxstate.io.writing import format_yaml_line

MAX_LISTED_VISITS = 50


def unify_visit_spellings(manifest: Manifest, date_order: str | None) -> None:
    """Give all spellings of one visit in `manifest`, such as 1 and 1.0, the most frequent one."""
    counts = Counter(segment.visit for segment in manifest.recordings)
    keys = parse_visits(counts, date_order)
    name_by_key: dict[VisitKey, str] = {}
    for name in sorted(counts, key=lambda name: (-counts[name], len(name), name)):
        name_by_key.setdefault(keys[name], name)
    for segment in manifest.recordings:
        segment.visit = name_by_key[keys[segment.visit]]


def describe_ambiguous_date(name: str) -> str:
    """Return the error for the visit `name`, an ambiguous date, with the line to paste."""
    return (
        f"the visit '{name}' is a date whose day and month cannot be told apart. Write all dates "
        "as 2021-04-30, or declare their order (dmy, mdy or ymd) in the study file:\n"
        + format_yaml_line("date_order", "dmy")
    )


def read_timeline(manifest: Manifest, settings: Settings) -> VisitTimeline:
    """Return the timeline of the visits of `manifest`, and add errors and notes to it."""
    names = {segment.visit for segment in manifest.recordings if manifest.has_visits}
    keys = parse_visits(names, settings.date_order)
    declared_keys = parse_visits(settings.visit_times, settings.date_order)
    time_by_key = {declared_keys[name]: time for name, time in settings.visit_times.items()}
    declared_times = {name: time_by_key[key] for name, key in keys.items() if key in time_by_key}
    declared_times |= {name: time for name, time in settings.visit_times.items() if name in names}
    timeline = build_timeline(names, declared_times, settings.date_order)
    if settings.visit_times:
        if missing_names := sorted(names - declared_times.keys()):
            manifest.errors.append(
                f"visit_times has no time for the visit '{missing_names[0]}' of {manifest.name}; "
                "give every visit one"
            )
    elif _has_follow_up(manifest):
        _report_unknown_times(manifest, keys, timeline)
    return timeline


def _has_follow_up(manifest: Manifest) -> bool:
    visits_by_speaker = defaultdict(set)
    for segment in manifest.recordings:
        visits_by_speaker[segment.speaker].add(segment.visit)
    return any(len(visits) > 1 for visits in visits_by_speaker.values())


def _report_unknown_times(
    manifest: Manifest, keys: dict[str, VisitKey], timeline: VisitTimeline
) -> None:
    """Add an error for an ambiguous date in `keys`, or a note on what `timeline` leaves out."""
    for segment in manifest.recordings:
        if keys[segment.visit].kind == "ambiguous date":
            manifest.add_row_error(segment.row, describe_ambiguous_date(segment.visit))
            return
    if timeline.supports_elapsed_time:
        return
    if timeline.has_order:
        consequence = "no distances, so the voice is not compared with elapsed time"
    else:
        consequence = "no order, so the change since the first visit is not evaluated"
    names = sorted(timeline.times, key=timeline.times.__getitem__)[:MAX_LISTED_VISITS]
    line = format_yaml_line("visit_times", {name: rank for rank, name in enumerate(names)})
    manifest.notes.append(
        f"The names of the visits give {consequence}. To add that, replace these numbers with "
        f"each visit's time, in any one unit: `{line}`."
    )
