"""The study's declarations about the labels in turn files, and their form in a saved model."""

from dataclasses import asdict, dataclass, field
from typing import Any

from voxstate.core.errors import InputError
from voxstate.io.turns.labels import is_generic_person, is_non_speech, is_unattributed
from voxstate.io.writing import format_yaml_line

REDACTED_LABEL = "(name withheld)"  # replaces, in a saved model, labels that could be names
TURN_SPEAKER_SEPARATOR = "|"


@dataclass(frozen=True)
class TurnSettings:
    """The setting `turns`. Each field is the key of the same name."""

    speaker: list[str] = field(default_factory=list)
    others: list[str] = field(default_factory=list)
    ignore: list[str] = field(default_factory=list)
    unlabeled: str | None = None

    def format_line(self, unlabeled: str | None = None, **added_labels: list[str]) -> str:
        """Return the line to paste: these settings with `unlabeled`, and `added_labels` by key."""
        values: dict[str, Any] = asdict(self) | {"unlabeled": unlabeled or self.unlabeled}
        for key in ("speaker", "others", "ignore"):
            labels = dict.fromkeys([*values[key], *added_labels.get(key, [])])
            values[key] = [label for label in labels if label != REDACTED_LABEL]
        return format_yaml_line("turns", {key: value for key, value in values.items() if value})

    def redact_names(self) -> dict[str, Any]:
        """Return these settings for a saved model, with only generic labels such as Patient."""
        values = asdict(self)
        for key in ("speaker", "others", "ignore"):
            labels = (label if _is_generic(label) else REDACTED_LABEL for label in values[key])
            values[key] = list(dict.fromkeys(labels))
        return values


def parse_turns_option(text: str) -> dict[str, Any]:
    """Parse `text`, the value of `predict --turns`: a YAML mapping, with or without `turns:`."""
    import yaml

    try:
        values = yaml.safe_load(text)
    except yaml.YAMLError:
        values = None
    if isinstance(values, dict):
        values = values.get("turns", values)
    if not isinstance(values, dict):
        raise InputError(f"--turns must be a mapping such as '{{speaker: Ann}}', got '{text}'.")
    return values


def _is_generic(label: str) -> bool:
    return is_generic_person(label) or is_non_speech(label) or is_unattributed(label)


@dataclass(frozen=True)
class ParticipantNames:
    """The labels that denote the participant of one manifest row."""

    settings: TurnSettings
    speaker_id: str = ""  # the row's speaker, which need not occur in the turn file
    turn_speaker: str = ""  # the row's cell of that column, which replaces the other names

    @property
    def is_declared(self) -> bool:
        """Whether the study or the row names the participant's label."""
        return bool(self.turn_speaker or self.settings.speaker)

    @property
    def labels(self) -> list[str]:
        """The non-empty labels, by priority."""
        labels = [*self.settings.speaker, self.speaker_id]
        if self.turn_speaker:
            labels = [self.turn_speaker, *self.turn_speaker.split(TURN_SPEAKER_SEPARATOR)]
        return [label for label in labels if label.strip()]
