"""`voxstate init`: generate a manifest and a study file for a directory of audio."""

import codecs
import glob
import logging
import math
import os
import re
from pathlib import Path, PurePath

from voxstate.audio.discovery import find_audio_files
from voxstate.core.errors import InputError
from voxstate.data.manifest import SPLIT_ALIASES
from voxstate.data.participants import normalize_id, read_sheet
from voxstate.io.kaldi import read_kaldi_directory
from voxstate.io.reading import TableOptions, expand_path_patterns
from voxstate.io.table import normalize_text
from voxstate.io.writing import FORMULA_PATTERN, encode_csv, format_yaml_line
from voxstate.scaffold.path_columns import (
    InferredColumns,
    find_ids_in_paths,
    infer_columns_from_paths,
)
from voxstate.scaffold.turn_files import TurnFiles, find_turn_files

MANIFEST_FILENAME = "recordings.csv"
STUDY_FILENAME = "study.yaml"
UNDECODED_BYTE = re.compile("[\udc80-\udcff]")  # a surrogate escape in a file name
LIKELY_TARGETS = (  # substrings of column names, by priority
    "score",
    "total",
    "updrs",
    "severity",
    "mmse",
    "moca",
    "bdi",
    "phq",
    "diagnos",
    "group",
)
LIKELY_CONFOUND = re.compile(r"(?<![a-z])(age|sex|gender)(?![a-z])")  # as in "Age (years)"
MAX_SAMPLED_FILES = 300  # for finding a sheet's id column
MAX_LISTED_COLUMNS = 40
STUDY_TEMPLATE = f"""\
# Run with: voxstate run {STUDY_FILENAME}

# Speakers: {{speaker_explanation}}
manifest: {MANIFEST_FILENAME}
{{target_line}} # the column to predict: scores, or classes such as PD and HC
out: results
run: [default] # also: pretrained, clustered, compare_svr
{{extra_lines}}
# Columns that could explain the target without the voice. The report tests them.
{{confounds_line}} # such as [age, sex]

# Unusable recordings stop the run. To leave them out instead:
# bad_audio: skip
"""

type ColumnsByName = dict[str, list[str]]
type Sheets = dict[str, ColumnsByName]  # by path


def create_study_files(
    audio_directory: Path, output_directory: Path, participants: list[str] | None = None
) -> str:
    """Write a manifest and a study file into `output_directory`, and return a summary to print.

    `audio_directory` holds audio files or Kaldi data. `participants` are the paths or patterns of
    participant sheets, by default the BIDS tables in it. Existing files are never overwritten.
    """
    if not audio_directory.is_dir():
        raise InputError(f"{audio_directory} is not a directory.")
    for filename in (MANIFEST_FILENAME, STUDY_FILENAME):
        if os.path.lexists(output_directory / filename):
            raise InputError(
                f"{filename} exists already, and nothing was written. Move it, or work in another "
                "directory."
            )
    sheet_patterns = participants or _find_bids_tables(audio_directory)
    sheets = {path: _read_sheet_columns(path) for path in expand_path_patterns(sheet_patterns)}
    sheet_columns = list(dict.fromkeys(name for sheet in sheets.values() for name in sheet))
    if (audio_directory / "wav.scp").is_file():
        inferred = _read_kaldi_columns(audio_directory)
    else:
        inferred = _infer_audio_columns(audio_directory, sheets)

    columns = inferred.columns
    for role in {"path", "turns"} & columns.keys():
        columns[role] = _make_manifest_paths(columns[role], output_directory)
    if any(normalize_text(name) == "group" for name in sheet_columns):
        columns.pop("group", None)
    target = _choose_target([*sheet_columns, *columns])
    if target not in sheet_columns:
        columns.setdefault(target, [""] * len(columns["path"]))
    confounds = [
        name
        for name in sheet_columns
        if name != target and LIKELY_CONFOUND.search(normalize_text(name))
    ]
    study_text = _format_study_file(inferred, target, confounds, sheet_patterns, sheet_columns)

    with (output_directory / MANIFEST_FILENAME).open("xb") as manifest_file:
        rows = zip(*columns.values(), strict=True)
        # The byte order mark makes Excel read the file as UTF-8.
        manifest_file.write(codecs.BOM_UTF8 + encode_csv(list(columns), rows))
    with (output_directory / STUDY_FILENAME).open("x", encoding="utf-8") as study_file:
        study_file.write(study_text)
    return _format_summary(inferred, target, confounds, has_sheets=bool(sheet_columns))


def _make_manifest_paths(paths: list[str], output_directory: Path) -> list[str]:
    """Return `paths` relative to `output_directory`. Empty paths stay empty."""
    base_directory = output_directory.resolve()
    relative_paths = [
        Path(os.path.relpath(path, base_directory)).as_posix() if path else "" for path in paths
    ]
    # The prefix "./" keeps a spreadsheet from evaluating a name such as "=a.wav" as a formula.
    return [f"./{path}" if FORMULA_PATTERN.match(path) else path for path in relative_paths]


def _choose_target(column_names: list[str]) -> str:
    for keyword in LIKELY_TARGETS:
        for name in column_names:
            if keyword in normalize_text(name):
                return name
    return "label"


def _format_study_file(
    inferred: InferredColumns,
    target: str,
    confounds: list[str],
    sheet_patterns: list[str],
    sheet_columns: list[str],
) -> str:
    extra_lines = []
    if sheet_columns:
        column_list = ", ".join(sheet_columns[:MAX_LISTED_COLUMNS])
        # A line break in a column name would end the comment.
        extra_lines.append(f"# The sheets have: {' '.join(column_list.split())}")
    if sheet_patterns:
        extra_lines.append(format_yaml_line("participants", sheet_patterns))
    extra_lines += [format_yaml_line(key, value) for key, value in inferred.settings.items()]
    return STUDY_TEMPLATE.format(
        speaker_explanation=inferred.speaker_explanation,
        target_line=format_yaml_line("target", target),
        extra_lines="".join(f"{line}\n" for line in extra_lines),
        confounds_line=format_yaml_line("confounds", confounds),
    )


def _format_summary(
    inferred: InferredColumns, target: str, confounds: list[str], has_sheets: bool
) -> str:
    columns = inferred.columns
    lines = [
        f"Wrote {MANIFEST_FILENAME}, with {len(columns['path'])} recordings, and {STUDY_FILENAME}.",
        f"Speakers: {inferred.speaker_explanation}",
    ]
    value_counts = [
        f"{len(set(columns[name]))} values of {name}"
        for name in ("task", "visit", "group")
        if name in columns
    ]
    if value_counts:
        lines.append(f"Also guessed: {', '.join(value_counts)}.")
    lines += inferred.notes
    if has_sheets:
        confound_list = ", ".join(confounds) or "none"
        lines.append(f"Confounds: {confound_list}. Add any that could explain a result.")
    has_labels = target not in columns or any(columns[target])
    next_step = f"check the target, '{target}'," if has_labels else "fill in the label column"
    lines.append(f"Next, {next_step} and run: voxstate run {STUDY_FILENAME}")
    return "\n".join(lines)


def _find_bids_tables(directory: Path) -> list[str]:
    """Return the patterns of the BIDS participant tables that exist in `directory`."""
    names = ("participants.tsv", "sessions.tsv", "phenotype/*.tsv", "sub-*/sub-*_sessions.tsv")
    patterns = (os.path.join(directory, name) for name in names)
    return [pattern for pattern in patterns if glob.glob(pattern)]


def _read_sheet_columns(path: str) -> ColumnsByName:
    table, rows = read_sheet(path, [], TableOptions())
    return {
        name: [cells[index] for _, cells in rows] for index, name in enumerate(table.header) if name
    }


def _read_kaldi_columns(directory: Path) -> InferredColumns:
    table = read_kaldi_directory(directory)
    rows = [cells for _, cells in table.iter_rows()]
    columns = {name: [row[index] for row in rows] for index, name in enumerate(table.header)}
    columns["path"] = [os.path.join(directory, path) if path else "" for path in columns["path"]]
    if "speaker" in columns:
        return InferredColumns(columns, "from utt2spk.")
    columns["speaker"] = [""] * len(rows)
    return InferredColumns(columns, "there is no utt2spk, so fill them in.")


def _infer_audio_columns(directory: Path, sheets: Sheets) -> InferredColumns:
    files, skipped_files_note = find_audio_files(directory)
    if not files:
        raise InputError(f"{directory} holds no audio files. {skipped_files_note}".strip())
    if undecodable_files := [file for file in files if UNDECODED_BYTE.search(str(file))]:
        raise InputError(
            f"{len(undecodable_files)} path(s) are not UTF-8, such as "
            f"{os.fsencode(undecodable_files[0])!r}, so a manifest cannot list them. Rename them; "
            "nothing was written."
        )
    if skipped_files_note:
        logging.getLogger("voxstate").warning(skipped_files_note)
    relative_files: list[PurePath] = [file.relative_to(directory) for file in files]
    ids_by_sheet = {path: _find_id_column(sheet, relative_files) for path, sheet in sheets.items()}
    participant_ids = set[str]().union(*ids_by_sheet.values())
    inferred = infer_columns_from_paths(relative_files, participant_ids)
    inferred.columns = {"path": [str(file) for file in files]} | inferred.columns
    if splits := _infer_splits(relative_files, inferred.columns["speaker"], ids_by_sheet):
        inferred.columns["split"] = splits
    _add_turn_files(inferred, find_turn_files(directory, files, sheets), files)
    return inferred


def _find_id_column(sheet: ColumnsByName, files: list[PurePath]) -> list[str]:
    """Return the column of `sheet` whose values match the most characters of the paths."""
    sampled_files = files[:: math.ceil(len(files) / MAX_SAMPLED_FILES)]

    def count_matched_characters(column: list[str]) -> int:
        return sum(map(len, find_ids_in_paths(sampled_files, column)))

    candidates = [column for column in sheet.values() if len(set(column)) > 2]
    return max(candidates, key=count_matched_characters, default=[])


def _find_split_in_filename(path: str) -> str:
    words = re.findall("[a-z]+", Path(path).stem.lower())
    return next((SPLIT_ALIASES[word] for word in words if word in SPLIT_ALIASES), "")


def _infer_splits(
    files: list[PurePath], speakers: list[str], ids_by_sheet: dict[str, list[str]]
) -> list[str]:
    """Return each file's split, from its top directory or its speaker's sheet; [] if unknown."""
    splits = [SPLIT_ALIASES.get(file.parts[0].casefold(), "") for file in files]
    split_by_sheet = {path: _find_split_in_filename(path) for path in ids_by_sheet}
    if not all(splits) and all(split_by_sheet.values()) and len(set(split_by_sheet.values())) > 1:
        split_by_id = {
            normalize_id(participant_id): split_by_sheet[path]
            for path, participant_ids in ids_by_sheet.items()
            for participant_id in participant_ids
        }
        splits = [split_by_id.get(normalize_id(speaker), "test") for speaker in speakers]
    return splits if all(splits) and "train" in splits else []


def _add_turn_files(
    inferred: InferredColumns, turn_files: TurnFiles, audio_files: list[Path]
) -> None:
    """Add the `turns` column and setting to `inferred`, and a note on each unused turn file."""
    if file_by_recording := turn_files.file_by_recording:
        inferred.columns["turns"] = [str(file_by_recording.get(file, "")) for file in audio_files]
        inferred.settings["turns"] = {"speaker": turn_files.participant_labels}
        inferred.notes.append(
            f"Turn files: found for {len(file_by_recording)} of {len(audio_files)} recordings."
        )
    for path, reason in sorted(turn_files.reason_by_unused_file.items()):
        inferred.notes.append(f"Turn file not used: {path}: {reason}")
