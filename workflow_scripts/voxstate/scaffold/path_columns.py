"""Infer the speaker, task, visit and group columns of a manifest from the paths of audio files.

These heuristics serve only `voxstate init`, whose output the user reviews before running it.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import PurePath

from voxstate.data.manifest import SPLIT_ALIASES
from voxstate.data.participants import normalize_id
from voxstate.data.speaker_ids import CONTROL_PATTERN

MAX_GROUP_COUNT = 5  # a field with so few values more likely holds classes or tasks than speakers
MAX_ID_TOKENS = 8  # runs of digits, runs of letters, or single other characters
_PATIENT_GROUP_PATTERN = re.compile(
    r"pd|pwpd|parkinson\w*|als|ad|cc|cd|mci|ms|hd|pt|mdd|patients?|dementia|depress\w*|patho\w*|pat"
    r"|cases?|disorder\w*|dysarthri\w*"
)
_VISIT_PATTERN = re.compile(
    r"(ses|session|visit|week|wk|month|day|[vt])[\W_]?\d+|pre|post|baseline|ses-\w+"
)
_ANDROIDS_STEM_PATTERN = re.compile(r"\d+_([PC])[MF]\d\d")  # file names of the Androids corpus
_TRAILING_NUMBER_PATTERN = re.compile(r"[\W_]*\d+$")
_WORD_SEPARATOR_PATTERN = re.compile(r"[_\-\s.]+")

type Column = list[str]  # one value per file


@dataclass
class InferredColumns:
    """The columns of a generated manifest, and the study settings that they need."""

    columns: dict[str, Column]
    speaker_explanation: str  # tells the user how the speakers were inferred
    settings: dict[str, object] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # lines for the summary


@dataclass(frozen=True)
class _SpeakerColumn:
    values: Column
    explanation: str


@dataclass(frozen=True)
class _SpeakerCandidate:
    """A path field that could hold the speakers."""

    description: str
    values: Column
    speaker_count: int
    has_numbers: bool  # every value contains a digit


def infer_columns_from_paths(
    files: list[PurePath], participant_ids: Collection[str] = ()
) -> InferredColumns:
    """Return the columns that the relative paths `files` imply.

    `participant_ids` are the ids of a participant sheet, which are searched for in the paths.
    """
    if all(re.match(r"sub-[^_]+_", file.name) for file in files):
        return _infer_bids_columns(files, participant_ids)
    if all(_ANDROIDS_STEM_PATTERN.match(file.stem) for file in files):
        return _infer_androids_columns(files)
    groups = _infer_groups(files)
    speaker_column = _match_speakers(files, participant_ids) or _infer_speakers(files, groups)
    speakers = speaker_column.values
    visits = _infer_visits(files, speakers)
    inferred = InferredColumns({"speaker": speakers}, speaker_column.explanation)
    if all(speakers) and (tasks := _infer_tasks(files, speakers, groups, visits)):
        inferred.columns["task"] = tasks
    if visits:
        inferred.columns["visit"] = visits
    if groups:
        inferred.columns["group"] = groups
        speaker_groups = list(zip(speakers, groups, strict=True))
        group_counts = Counter(speaker for speaker, _ in set(speaker_groups))
        if all(speakers) and max(group_counts.values()) > 1:  # such as ALS/024 and HC/024
            inferred.columns["speaker"] = [
                f"{group}_{speaker}" for speaker, group in speaker_groups
            ]
            inferred.speaker_explanation += (
                " A number repeats across the groups, so the group is part of each id."
            )
            inferred.settings["person_pattern"] = ".+"
    return inferred


def _infer_bids_columns(files: list[PurePath], participant_ids: Collection[str]) -> InferredColumns:
    file_entities = [dict(re.findall(r"([a-z]+)-([^_]+)", file.stem)) for file in files]
    has_bare_ids = any(entities["sub"] in participant_ids for entities in file_entities)
    speaker_prefix = "" if has_bare_ids else "sub-"
    visit_prefix = "" if has_bare_ids else "ses-"
    columns = {"speaker": [speaker_prefix + entities["sub"] for entities in file_entities]}
    if any("task" in entities for entities in file_entities):
        columns["task"] = [entities.get("task", "other") for entities in file_entities]
    if any("ses" in entities for entities in file_entities):
        columns["visit"] = [visit_prefix + entities.get("ses", "1") for entities in file_entities]
    return InferredColumns(columns, "from the BIDS names.", {"person_pattern": ".+"})


def _infer_androids_columns(files: list[PurePath]) -> InferredColumns:
    speakers = ["_".join(file.stem.split("_")[:2]) for file in files]
    groups = ["patient" if speaker.split("_")[1][0] == "P" else "control" for speaker in speakers]
    columns = {"speaker": speakers, "group": groups}
    if tasks := _infer_tasks(files, speakers, groups, visits=[], use_file_name=False):
        columns["task"] = tasks
    explanation = "from each file's number, group, sex and age."
    return InferredColumns(columns, explanation, {"person_pattern": ".+"})


def _extract_path_fields(files: list[PurePath]) -> dict[str, Column]:
    """Return the directory levels and name parts that all `files` have, by their description."""
    fields = {}
    min_depth = min(len(file.parts) for file in files) - 1
    for level in range(min_depth):
        description = f"the name of each file's folder at depth {level + 1}"
        fields[description] = [file.parts[level] for file in files]
    for level in range(1, min_depth + 1):
        fields[f"the folder {level} above each file"] = [file.parts[-level - 1] for file in files]
    numbered_prefixes = [
        match[0] for file in files if (match := re.match(r"[^\W\d_]*\d+", file.stem))
    ]
    if len(numbered_prefixes) == len(files):
        fields["each file's name up to its first number"] = numbered_prefixes
    file_words = [_WORD_SEPARATOR_PATTERN.split(file.stem) for file in files]
    fields["the first word of each file's name"] = [words[0] for words in file_words]
    fields["the last word of each file's name"] = [words[-1] for words in file_words]
    for word_count in range(2, min(map(len, file_words))):
        description = f"the first {word_count} words of each file's name"
        fields[description] = ["_".join(words[:word_count]) for words in file_words]
    return fields


def _find_group_name(file: PurePath) -> str:
    """Return the nearest directory, or else the first word, that names patients or controls."""
    first_word = _WORD_SEPARATOR_PATTERN.split(file.stem)[0]
    for name in (*reversed(file.parts[:-1]), first_word):
        if _PATIENT_GROUP_PATTERN.fullmatch(name.lower()) or CONTROL_PATTERN.fullmatch(
            name.lower()
        ):
            return name
    return ""


def _infer_groups(files: list[PurePath]) -> Column:
    """Return the diagnostic group of each file, or [] unless every file has one."""
    groups = [_find_group_name(file) for file in files]
    group_count = len({group.lower() for group in groups})
    return groups if all(groups) and 1 < group_count <= MAX_GROUP_COUNT else []


def find_ids_in_paths(files: list[PurePath], participant_ids: Collection[str]) -> Column:
    """Return for each of `files` the longest part of its path that is in `participant_ids`, or "".

    Case and leading zeros are ignored, and a part never splits a run of digits or of letters.
    """
    normalized_ids = {normalize_id(participant_id) for participant_id in participant_ids}
    matched_ids = []
    for file in files:
        path = file.with_suffix("").as_posix()
        boundaries = [0, *(token.end() for token in re.finditer(r"\d+|[^\W\d_]+|.", path))]
        substrings = (
            path[start:end]
            for index, start in enumerate(boundaries)
            for end in boundaries[index + 1 : index + 1 + MAX_ID_TOKENS]
        )
        matches = (text for text in substrings if normalize_id(text) in normalized_ids)
        matched_ids.append(max(matches, key=len, default=""))
    return matched_ids


def _match_speakers(
    files: list[PurePath], participant_ids: Collection[str]
) -> _SpeakerColumn | None:
    """Return the speakers found by `participant_ids`, or None unless most paths contain one."""
    matched_ids = find_ids_in_paths(files, participant_ids)
    match_count = sum(map(bool, matched_ids))
    if 2 * match_count <= len(files):
        return None

    def count_agreements(column: Column) -> int:
        return sum(value == match for value, match in zip(column, matched_ids, strict=True))

    # A speaker who is missing from the sheet has an id in the same path field as the others.
    closest_field = max(_extract_path_fields(files).values(), key=count_agreements)
    speakers = closest_field if count_agreements(closest_field) > 0.9 * match_count else matched_ids
    explanation = f"{len(set(speakers))} found by the ids in the participant sheet."
    return _SpeakerColumn(speakers, explanation)


def _infer_speakers(files: list[PurePath], groups: Column) -> _SpeakerColumn:
    """Choose among the path fields that group `files`: the first with numbers, else the first."""
    candidates = []
    for description, column in _extract_path_fields(files).items():
        distinct_values = set(column)
        speaker_count = len(set(zip(column, groups or column, strict=True)))
        if (
            len(distinct_values) > MAX_GROUP_COUNT
            and speaker_count <= 0.75 * len(files)
            and not _is_visit_field(column)
        ):
            has_numbers = all(re.search(r"\d", value) for value in distinct_values)
            candidates.append(_SpeakerCandidate(description, column, speaker_count, has_numbers))
    if not candidates:
        return _SpeakerColumn(
            [""] * len(files),
            "not guessed, as neither the folders nor the names group the files into people. Fill "
            "in the speaker column; if each recording is a different person, delete it and set "
            "`one_recording_per_speaker: true`.",
        )
    best = next((candidate for candidate in candidates if candidate.has_numbers), candidates[0])
    # Numbered tasks, such as sentence1 to sentence6, are crossed with the speakers and are fewer.
    for candidate in candidates:
        if (
            candidate.has_numbers == best.has_numbers
            and candidate.speaker_count > best.speaker_count
        ):
            combination_count = len(set(zip(best.values, candidate.values, strict=True)))
            if combination_count > 1.5 * candidate.speaker_count:
                best = candidate
    return _SpeakerColumn(
        best.values,
        f"{best.speaker_count} guessed from {best.description}. Check them: a wrong guess makes "
        "the results too good.",
    )


def _is_visit_field(column: Column) -> bool:
    return all(_VISIT_PATTERN.fullmatch(value.lower()) for value in set(column))


def _infer_visits(files: list[PurePath], speakers: Column) -> Column:
    """Return the visit of each file, or [] if the paths name none."""
    for column in _extract_path_fields(files).values():
        if len(set(column)) > 1 and column != speakers and _is_visit_field(column):
            return column
    # The AVEC corpora name a file by a three-digit speaker and a one-digit session, as in 203_1.
    sessions = []
    for file, speaker in zip(files, speakers, strict=True):
        match = re.fullmatch(r"\d{3}", speaker) and re.match(rf"{speaker}_(\d)(?!\d)", file.stem)
        if not match:
            return []
        sessions.append(match[1])
    return sessions


def _infer_tasks(
    files: list[PurePath],
    speakers: Column,
    groups: Column,
    visits: Column,
    use_file_name: bool = True,
) -> Column:
    """Return each path without its speaker, group, visit, split and trailing number.

    The remaining directories name the task or, with `use_file_name`, else the remaining file name.
    The result is [] unless speakers share the tasks, and have more than 1.5 tasks on average.
    """
    file_directories = []
    name_remainders = []
    for index, file in enumerate(files):
        metadata_values = [column[index] for column in (speakers, groups, visits) if column]
        metadata_pattern = "|".join(
            rf"(?<![^\W\d_]){re.escape(value)}(?!\d|(?<=\D)[^\W\d_])" for value in metadata_values
        )
        file_directories.append(
            [
                directory
                for directory in file.parts[:-1]
                if not re.search(metadata_pattern, directory)
                and directory.lower() not in SPLIT_ALIASES
            ]
        )
        remainder = _TRAILING_NUMBER_PATTERN.sub("", re.sub(metadata_pattern, "", file.stem))
        name_remainders.append(remainder.strip("_-. ") if use_file_name else "")
    common_directories = set.intersection(*map(set, file_directories))
    tasks = [
        "_".join(name for name in directories if name not in common_directories) or remainder
        for directories, remainder in zip(file_directories, name_remainders, strict=True)
    ]

    speakers_by_task = defaultdict(set)
    for task, speaker in zip(tasks, speakers, strict=True):
        speakers_by_task[task].add(speaker)
    tasks_are_shared = sum(len(speakers_by_task[task]) > 2 for task in tasks) > 0.9 * len(tasks)
    has_several_tasks = sum(map(len, speakers_by_task.values())) > 1.5 * len(set(speakers))
    return tasks if all(tasks) and tasks_are_shared and has_several_tasks else []
