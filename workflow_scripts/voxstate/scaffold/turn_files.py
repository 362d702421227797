"""Pair recordings with their turn files, for `voxstate init`, and explain each unused file."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from voxstate.audio.discovery import list_files
from voxstate.core.errors import InputError
from voxstate.io.reading import TableOptions, read_text
from voxstate.io.turns.labels import (
    PARTICIPANT_LABELS,
    is_generic_person,
    is_participant_role,
    split_label,
)
from voxstate.io.turns.reading import read_turns
from voxstate.io.turns.records import Turn, TurnQuery

DEDICATED_SUFFIXES = {".textgrid", ".rttm", ".cha", ".vtt", ".srt", ".eaf"}
TABLE_SUFFIXES = {".csv", ".tsv", ".xlsx"}
TURN_SUFFIXES = DEDICATED_SUFFIXES | TABLE_SUFFIXES | {".json", ".txt"}
TURN_WORDS = {
    "transcript",
    "transcripts",
    "transcription",
    "transcriptions",
    "turns",
    "diarization",
    "diarisation",
    "diarized",
    "segmentation",
    "segments",
    "subtitles",
}
# Words that describe the kind of a file, and do not identify its recording.
GENERIC_WORDS = (
    TURN_WORDS
    | {suffix[1:] for suffix in TURN_SUFFIXES}
    | {"audio", "recording", "recordings", "wav", "flac", "labels", "annotation", "annotations"}
)

type NameKey = tuple[str, ...]


@dataclass
class TurnFiles:
    """The turn files that were found for a directory of audio."""

    file_by_recording: dict[Path, Path] = field(default_factory=dict)
    participant_labels: list[str] = field(default_factory=list)
    reason_by_unused_file: dict[Path, str] = field(default_factory=dict)


def find_turn_files(
    directory: Path, audio_files: list[Path], sheet_paths: Collection[str]
) -> TurnFiles:
    """Return the turn files below `directory` for `audio_files`. `sheet_paths` are skipped."""
    sheets = {Path(path).resolve() for path in sheet_paths}
    candidates = sorted(
        path
        for path in list_files(directory)
        if path.suffix.lower() in TURN_SUFFIXES and path.resolve() not in sheets
    )
    index = _RecordingIndex(directory, audio_files)
    result = TurnFiles()
    unused = result.reason_by_unused_file
    choices_by_recording: dict[Path, list[Path]] = defaultdict(list)
    labels_by_file: dict[Path, set[str]] = {}
    for path in candidates:
        recordings = index.find_recordings(path)
        try:
            if len(recordings) != 1 and (listed := _find_listed_recordings(path, audio_files)):
                recordings = listed
            elif len(recordings) != 1:
                _read_recording_turns(path, path)
                unused[path] = _explain_mismatch(recordings)
                continue
            turns = _read_recording_turns(path, recordings[0])
        except InputError as error:
            if _is_likely_turn_file(path, is_paired=bool(recordings)):
                unused[path] = str(error)
            continue
        labels_by_file[path] = {turn.speaker for turn in turns if turn.speaker}
        if not _is_plausible_turn_file(path, labels_by_file[path], recordings[0]):
            unused[path] = "it names no role or speaker, and its name differs from the recording's"
            continue
        for recording in recordings:
            choices_by_recording[recording].append(path)

    def rank_file(path: Path) -> tuple[bool, int]:
        labels = labels_by_file[path]
        return any(map(is_participant_role, labels)), min(len(labels), 2)

    is_interview_corpus = 2 * len(choices_by_recording) > len(audio_files)
    for recording, choices in choices_by_recording.items():
        best_file = max(choices, key=rank_file)
        unused |= dict.fromkeys(choices, f"{best_file.name} is used for {recording.name}")
        if is_interview_corpus or any(map(is_generic_person, labels_by_file[best_file])):
            result.file_by_recording[recording] = best_file
        else:
            unused[best_file] = "it names no role or speaker, and most recordings have no turn file"
    label_counts: Counter[str] = Counter()
    for path in result.file_by_recording.values():
        unused.pop(path, None)
        label_counts.update(sorted(filter(is_participant_role, labels_by_file[path]))[:1])
    result.participant_labels = [label for label, _ in label_counts.most_common()]
    return result


def _read_recording_turns(path: Path, recording: Path) -> list[Turn]:
    query = TurnQuery(recording.absolute(), PARTICIPANT_LABELS)
    if turns := read_turns(path, query, TableOptions()):
        return turns
    raise InputError("it holds no turns")


def _find_listed_recordings(path: Path, audio_files: list[Path]) -> list[Path]:
    """Return those of `audio_files` that the table or RTTM file at `path` lists, if several."""
    if path.suffix.lower() not in (".csv", ".tsv", ".rttm"):
        return []
    text = read_text(path, TableOptions())
    recordings = [file for file in audio_files if _contains_name(text, file.stem)]
    if len(recordings) < 2:
        return []
    first_turns, last_turns = (_read_recording_turns(path, recordings[index]) for index in (0, -1))
    return recordings if first_turns != last_turns else []


def _contains_name(text: str, name: str) -> bool:
    """Return whether `name` occurs in `text` other than as part of a longer word."""
    return name in text and bool(re.search(rf"(?<![\w.]){re.escape(name)}(?!\w|\.\d)", text))


def _explain_mismatch(recordings: list[Path]) -> str:
    if not recordings:
        return "its name matches no recording"
    return f"its name matches {len(recordings)} recordings, such as {recordings[0]}"


def _is_plausible_turn_file(path: Path, labels: set[str], recording: Path) -> bool:
    """Return whether the timed rows at `path` are turns, unlike those of BIDS's events.tsv."""
    return (
        len(labels) > 1
        or any(map(is_generic_person, labels))
        or path.stem == recording.stem
        or _has_turn_word(path)
    )


def _has_turn_word(path: Path) -> bool:
    return not TURN_WORDS.isdisjoint(split_label(f"{path.parent.name} {path.stem}"))


def _is_likely_turn_file(path: Path, is_paired: bool) -> bool:
    """Return whether the unreadable file at `path` is meant as a turn file, unlike a sidecar."""
    suffix = path.suffix.lower()
    return (
        suffix in DEDICATED_SUFFIXES
        or (is_paired and suffix in TABLE_SUFFIXES)
        or _has_turn_word(path)
    )


def _make_name_key(name: str) -> NameKey:
    """Return the words and numbers of `name`, without GENERIC_WORDS and leading zeros."""
    return tuple(word.lstrip("0") or "0" for word in split_label(name) if word not in GENERIC_WORDS)


class _RecordingIndex:
    """Looks up `audio_files`, which are below `directory`, by the path of a turn file."""

    def __init__(self, directory: Path, audio_files: list[Path]) -> None:
        self.directory = directory
        self.files_by_key: dict[NameKey, list[Path]] = defaultdict(list)
        self.files_by_prefix: dict[NameKey, list[Path]] = defaultdict(list)
        self.files_by_directory: dict[Path, list[Path]] = defaultdict(list)
        for file in audio_files:
            key = _make_name_key(file.stem)
            self.files_by_key[key].append(file)
            self.files_by_directory[file.parent].append(file)
            for length in range(1, len(key)):
                self.files_by_prefix[key[:length]].append(file)

    def find_recordings(self, path: Path) -> list[Path]:
        """Return the recordings that match `path` best. Several mean that it is ambiguous."""
        neighbors = self.files_by_directory.get(path.parent, [])
        key = _make_name_key(path.stem)
        matches = self.files_by_key.get(key) or self.files_by_prefix.get(key, [])
        if local_matches := [file for file in matches if file.parent == path.parent]:
            exact_matches = [file for file in local_matches if file.stem == path.stem]
            return exact_matches or local_matches
        if len(neighbors) == 1 and not (key and matches):
            recording_words = _make_name_key(str(neighbors[0].relative_to(self.directory)))
            has_other_number = any(word.isdigit() and word not in recording_words for word in key)
            return [] if has_other_number else neighbors
        # In another directory tree, the directories must agree, as in audio/pd and turns/pd.
        directory_key = self._make_directory_key(path)
        consistent_matches = [
            file for file in matches if directory_key <= self._make_directory_key(file)
        ]
        is_unique_name = len(matches) == 1 and not neighbors
        return consistent_matches or (matches if is_unique_name else [])

    def _make_directory_key(self, path: Path) -> set[NameKey]:
        return set(map(_make_name_key, path.relative_to(self.directory).parts[:-1])) - {()}
