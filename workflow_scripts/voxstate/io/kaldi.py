"""Reader for Kaldi data directories."""

import os
from pathlib import Path

from voxstate.core.errors import InputError
from voxstate.io.table import Table, TableRow
from voxstate.io.text import open_text

_ROOT_SEARCH_PATH_COUNT = 20

type _Utterances = dict[str, dict[str, str]]  # utterance id -> column -> cell


def read_kaldi_directory(directory: Path, encoding: str | None = None) -> Table:
    """Read the Kaldi data `directory` as a table with one row per utterance.

    The columns are id, path, speaker, start, end, channel, and X for each file `utt2X` or `spk2X`.
    Relative paths start from `directory`. `encoding` applies to files that are not Unicode.
    """
    audio_paths = _read_audio_paths(directory, encoding)
    if (directory / "segments").is_file():
        utterances = _read_segments(directory / "segments", audio_paths, encoding)
    else:
        utterances = {recording_id: {"path": path} for recording_id, path in audio_paths.items()}
    _add_attribute_columns(utterances, directory, encoding)
    used_columns = (column for cells in utterances.values() for column in cells)
    columns = list(dict.fromkeys(["path", *used_columns]))
    rows = (
        TableRow(str(row_number), [utterance_id, *(cells.get(column, "") for column in columns)])
        for row_number, (utterance_id, cells) in enumerate(utterances.items(), start=1)
    )
    return Table(directory.resolve().name, ["id", *columns], rows)


def _read_audio_paths(directory: Path, encoding: str | None) -> dict[str, str]:
    """Return the paths of wav.scp by recording id, rebased on `directory`."""
    if not (directory / "wav.scp").is_file():
        raise InputError(
            f"{directory} has no wav.scp. For a directory of audio files, generate a manifest with "
            "`voxstate init`."
        )
    paths = _read_key_value_file(directory / "wav.scp", encoding)
    pipe_lines = [f"  wav.scp, {key}: {path}" for key, path in paths.items() if path.endswith("|")]
    if pipe_lines:
        hint = "Shell pipes are never run. Convert this audio to files, and list their paths:"
        raise InputError("\n".join([hint, *pipe_lines]))
    audio_root = _find_audio_root(directory, list(paths.values()))
    return {recording_id: os.path.join(audio_root, path) for recording_id, path in paths.items()}


def _read_segments(path: Path, audio_paths: dict[str, str], encoding: str | None) -> _Utterances:
    utterances = {}
    for utterance_id, fields in _read_key_value_file(path, encoding).items():
        recording_id, start, end, channel = (*fields.split(), "", "", "", "")[:4]
        if end.startswith("-"):  # Kaldi's -1 means the end of the file.
            end = ""
        cells = {"path": audio_paths.get(recording_id, ""), "start": start, "end": end}
        if channel:  # Kaldi's channels are 0-based, and the manifest's are 1-based.
            cells["channel"] = str(int(channel) + 1) if channel.isdecimal() else channel
        utterances[utterance_id] = cells
    return utterances


def _add_attribute_columns(utterances: _Utterances, directory: Path, encoding: str | None) -> None:
    """Add a column to `utterances` for each file `utt2X` or `spk2X` in `directory`."""
    # The spk2X files come last, because they need the speaker column from utt2spk.
    for path in [*sorted(directory.glob("utt2*")), *sorted(directory.glob("spk2*"))]:
        if path.name == "spk2utt":
            continue
        values = _read_key_value_file(path, encoding)
        column = "speaker" if path.name == "utt2spk" else path.name.partition("2")[2]
        for utterance_id, cells in utterances.items():
            key = utterance_id if path.name.startswith("utt") else cells.get("speaker", "")
            cells[column] = values.get(key, "")


def _read_key_value_file(path: Path, encoding: str | None) -> dict[str, str]:
    lines, _ = open_text(path, encoding)
    values: dict[str, str] = {}
    for line_number, line in enumerate(lines, start=1):
        if not line.strip():
            continue
        key, *remainder = line.strip().split(maxsplit=1)
        if key in values:
            raise InputError(f"{path.name}, row {line_number}: the key '{key}' is listed twice.")
        values[key] = "".join(remainder)
    return values


def _find_audio_root(directory: Path, audio_paths: list[str]) -> str:
    """Return the Kaldi recipe's working directory, relative to `directory`.

    `audio_paths` are relative to it, so it is the candidate under which most of them exist.
    """
    sampled_paths = audio_paths[:_ROOT_SEARCH_PATH_COUNT]

    def count_existing_paths(root: str) -> int:
        return sum((directory / root / path).exists() for path in sampled_paths)

    candidates = ["", "..", "../..", os.path.relpath(Path.cwd(), directory.resolve())]
    return max(candidates, key=count_existing_paths)
