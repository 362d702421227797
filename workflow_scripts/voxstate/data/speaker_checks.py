"""Check the manifest's speaker ids for leakage between training and test sets."""

import os
import re
from collections import Counter

from voxstate.config.schema import Settings
from voxstate.data.segments import Manifest, Segment
from voxstate.data.speaker_ids import (
    SUMMARY_ROW_NAMES,
    assign_cv_groups,
    find_similar_speaker_ids,
)
from voxstate.io.table import normalize_text
from voxstate.io.writing import format_yaml_line


def validate_speakers(manifest: Manifest, settings: Settings) -> None:
    """Add errors and notes about speaker ids to `manifest`, and set each segment's `cv_group`.

    A check is skipped where `settings` declare the answer.
    """
    first_segments = _check_speaker_rows(manifest, settings.evaluation.shared_speakers)
    if manifest.has_audio and not settings.several_speakers_per_file:
        _check_shared_files(manifest)
    if "speaker" in manifest.roles and not settings.person_pattern:
        _resolve_similar_ids(manifest, first_segments, settings.evaluation.fold_column)


def _check_speaker_rows(manifest: Manifest, shared_speakers: bool) -> dict[str, Segment]:
    """Check each speaker's spelling and split, and return the first segment of each speaker."""
    first_segments: dict[str, Segment] = {}
    checked_pairs = set()
    for segment in manifest.recordings:
        speaker = segment.speaker
        split = segment.split
        if (speaker, split) in checked_pairs:
            continue
        checked_pairs.add((speaker, split))
        speaker_key = speaker.casefold() if "speaker" in manifest.roles else speaker
        first_segment = first_segments.setdefault(speaker_key, segment)
        if normalize_text(speaker).rstrip(":") in SUMMARY_ROW_NAMES:
            manifest.add_row_error(
                segment.row,
                f"'{speaker}' looks like a summary of the rows; remove it, or rename the speaker",
            )
        elif first_segment.speaker != speaker:
            manifest.add_row_error(
                segment.row,
                f"speaker '{speaker}' differs only in case from '{first_segment.speaker}' in row "
                f"{first_segment.row}; spell one person one way, and two people differently",
            )
        elif split and first_segment.split not in ("", split) and not shared_speakers:
            manifest.add_row_error(
                segment.row,
                f"speaker '{speaker}' is in {split} here and in {first_segment.split} in row "
                f"{first_segment.row}; keep each speaker in one split, or see "
                "`evaluation.shared_speakers`",
            )
    return {segment.speaker: segment for segment in first_segments.values()}


def _check_shared_files(manifest: Manifest) -> None:
    """Add one error if different time ranges of one file and channel have different speakers."""
    first_segments: dict[tuple[str, int | None], Segment] = {}
    for segment in manifest.recordings:
        track_key = (os.path.normpath(segment.path), segment.channel)
        first_segment = first_segments.setdefault(track_key, segment)
        ranges_differ = (first_segment.start, first_segment.end) != (segment.start, segment.end)
        if first_segment.speaker != segment.speaker and ranges_differ and not segment.interview:
            manifest.add_row_error(
                segment.row,
                f"a segment of the same file as row {first_segment.row}, but under another "
                "speaker. Give one person's segments one speaker. If files do hold several "
                "people, put this in the study file:\nseveral_speakers_per_file: true",
            )
            return


def _resolve_similar_ids(
    manifest: Manifest, first_segments: dict[str, Segment], fold_column: str | None
) -> None:
    """Add an error for similar ids that are ambiguous, or else give them one `cv_group`."""
    similar_ids = find_similar_speaker_ids(list(first_segments))
    if not similar_ids.groups:
        return
    partition_by_speaker = {
        speaker: (segment.split, fold_column and normalize_text(segment.cells[fold_column]))
        for speaker, segment in first_segments.items()
    }
    separated_groups = [
        group
        for group in similar_ids.groups
        if len({partition_by_speaker[speaker] for speaker in group}) > 1
    ]
    ambiguous_groups = (
        similar_ids.groups
        if similar_ids.stem_is_identifier
        else [group for group in separated_groups if _is_ambiguous(group, first_segments)]
    )
    distinct_line = format_yaml_line("person_pattern", ".+")
    if ambiguous_groups:
        hint = "give them one id."
        if similar_ids.pattern:
            merge_line = format_yaml_line("person_pattern", similar_ids.pattern)
            hint = f"put this in the study file:\n{merge_line}"
        manifest.add_row_error(
            first_segments[ambiguous_groups[0][1]].row,
            f"speakers such as {_format_example(ambiguous_groups)} may be one person, who would be "
            f"in both the training and test sets. If they are, {hint}\n"
            f"If each id is a different person:\n{distinct_line}",
        )
        return
    cv_groups = assign_cv_groups(similar_ids)
    for segment in manifest.recordings:
        segment.cv_group = cv_groups.get(segment.speaker, segment.speaker)
    fold_handling = "can lie on both sides" if separated_groups else "are kept in the same fold"
    manifest.notes.append(
        f"Speakers such as {_format_example(separated_groups or similar_ids.groups)} share a "
        f"number. They count as different people, and {fold_handling}. If they are one person, "
        f"give them one id; if not, `{distinct_line}` says so."
    )


def _is_ambiguous(speakers: list[str], first_segments: dict[str, Segment]) -> bool:
    """Return whether `speakers`, whose ids end in the same number, may be one person.

    They may if a separated prefix, as in pre_01, is not the split, corpus or a metadata value of
    its row, or if two of them have the same prefix.
    """
    prefix_counts: Counter[str] = Counter()
    for speaker in speakers:
        match = re.fullmatch(r"(.*?)([\W_]*)\d+", speaker)
        if match is None:
            continue
        prefix, separator = match.groups()
        segment = first_segments[speaker]
        row_values = {
            normalize_text(cell)
            for cell in (segment.split, segment.corpus, *segment.cells.values())
        }
        if prefix and separator and normalize_text(prefix) not in row_values:
            return True
        prefix_counts[normalize_text(prefix)] += 1
    return any(prefix and count > 1 for prefix, count in prefix_counts.items())


def _format_example(groups: list[list[str]]) -> str:
    return " and ".join(f"'{speaker}'" for speaker in groups[0][:2])
