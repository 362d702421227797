"""Find audio files: all below a directory, or the one that a manifest's path refers to."""

import functools
import mimetypes
import os
import unicodedata
from collections import Counter, defaultdict
from pathlib import Path

from voxstate.audio.decoding import read_header_duration


def is_audio(path: Path) -> bool:
    """Return whether `path` is a file whose content has an audio stream."""
    return path.is_file() and read_header_duration(path) is not None


def find_audio_files(directory: Path) -> tuple[list[Path], str]:
    """Return the sorted audio files below `directory`, and a message that counts the other files.

    The message is empty if there are none. A corrupt file with an audio suffix is listed too, so
    that validation reports it by name.
    """
    paths = list_files(directory)
    paths_by_suffix = defaultdict(list)
    for path in paths:
        paths_by_suffix[path.suffix.lower()].append(path)
    audio_paths: list[Path] = []
    for suffix, suffix_paths in paths_by_suffix.items():
        if not suffix:
            audio_paths += filter(is_audio, suffix_paths)
        elif _has_audio_suffix(suffix_paths[0]) or any(map(is_audio, suffix_paths)):
            audio_paths += suffix_paths
    skipped_paths = set(paths) - set(audio_paths)
    return sorted(audio_paths), _describe_skipped_files(directory, skipped_paths)


def list_files(directory: Path) -> list[Path]:
    """List files recursively. Symlinks are followed; hidden names, as macOS's ._a.wav, are not."""
    paths = []
    visited_directories = set()  # prevents symlink cycles
    for parent, subdirectories, file_names in os.walk(directory, followlinks=True):
        visited_directories.add(os.path.realpath(parent))
        subdirectories[:] = [
            name
            for name in sorted(subdirectories)
            if not name.startswith(".")
            and os.path.realpath(os.path.join(parent, name)) not in visited_directories
        ]
        paths += [Path(parent, name) for name in file_names if not name.startswith(".")]
    return paths


def _describe_skipped_files(directory: Path, paths: set[Path]) -> str:
    if not paths:
        return ""
    suffix_counts = Counter(path.suffix.lower() or "without suffix" for path in paths)
    counts = ", ".join(f"{count} {suffix}" for suffix, count in sorted(suffix_counts.items()))
    return f"These files in {directory} are not audio, and are not read as recordings: {counts}."


def _has_audio_suffix(path: Path) -> bool:
    mime_type = mimetypes.guess_file_type(f"a{path.suffix}")[0] or ""
    is_playlist = mime_type.endswith(("mpegurl", "pls"))
    return mime_type.startswith("audio/") and not is_playlist


class FileFinder:
    """Resolves paths from spreadsheets, whose case, Unicode form or missing suffix may differ."""

    def __init__(self) -> None:
        self._index_directory = functools.cache(_index_directory)

    def find_matches(self, path: str) -> list[str]:
        """Return `[path]` if that file exists, and otherwise every file that it could refer to."""
        if os.path.isfile(path):
            return [path]
        parent, name = os.path.split(path)
        if not name:
            return []
        key = _normalize_name(name)
        matches: list[str] = []
        for directory in self._find_directories(parent):
            paths_by_name, paths_by_stem = self._index_directory(directory)
            name_matches = list(filter(os.path.isfile, paths_by_name.get(key, [])))
            matches += name_matches or paths_by_stem.get(key, [])
        if len(matches) > 1:  # a transcript often has the same stem as its recording
            return [match for match in matches if is_audio(Path(match))]
        return matches

    def _find_directories(self, path: str) -> list[str]:
        """Return `[path]` if that directory exists, and otherwise those it could refer to."""
        if os.path.isdir(path or "."):
            return [path]
        parent, name = os.path.split(path)
        if not name:
            return []
        matches: list[str] = []
        for directory in self._find_directories(parent):
            paths_by_name, _ = self._index_directory(directory)
            matches += filter(os.path.isdir, paths_by_name.get(_normalize_name(name), []))
        return matches


def _normalize_name(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _index_directory(directory: str) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
    """Return the paths in `directory` by normalized name, and by normalized stem."""
    if not os.access(directory or ".", os.R_OK):
        return {}, {}
    paths_by_name = defaultdict(list)
    paths_by_stem = defaultdict(list)
    for name in sorted(os.listdir(directory or ".")):
        path = os.path.join(directory, name)
        paths_by_name[_normalize_name(name)].append(path)
        paths_by_stem[_normalize_name(os.path.splitext(name)[0])].append(path)
    return paths_by_name, paths_by_stem
