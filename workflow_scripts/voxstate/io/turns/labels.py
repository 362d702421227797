"""The vocabulary of speaker labels and tier names whose meaning needs no declaration."""

import re
from collections.abc import Collection

from voxstate.io.table import normalize_text

PARTICIPANT_LABELS = ("participant", "par", "patient", "subject", "client", "interviewee")
# The names of a table's column or a JSON key that holds the speaker, by priority.
SPEAKER_FIELD_NAMES = (
    "speaker",
    "speaker_label",
    "speaker_id",
    "speaker_name",
    "speaker_tag",
    "spk",
    "spkr",
    "talker",
    "who",
    "role",
    "participant",
    "person",
)
MAX_NAME_WORDS = 4
_OTHER_PERSON_PATTERN = re.compile(
    r"(interviewer|inv|int|investigator|examiner|experimenter|researcher|doctor|dr|clinician|nurse"
    r"|therapist|psychiatrist|psychologist|physician|rater|agent|operator|ellie|caregiver|partner"
    r"|spouse|mother|father|parent|mot|fat|caller|child|chi|kchi|och|fem|mal)( \d{1,2})?"
)
_NUMBERED_SPEAKER_PATTERN = re.compile(r"(speaker|spk|spkr) (\d{1,2}|[a-z])|\d{1,2}|[a-z]")
_PAUSE_PATTERN = re.compile(r"sil|silence|silent|sp|pause|pau|eps|non ?speech|no speech|gap")
_NON_SPEECH_PATTERN = re.compile(r"noise|music|laugh(s|ter)?|cough(s|ing)?|breath|applause|beep")
_ANNOTATION_WORD_PATTERN = re.compile(
    r"(word|phone|phoneme|syllable|comment|note|remark|annotation|event|topic|gesture|translation"
    r"|task|noise)s?|gloss|vad"
)
_UNATTRIBUTED_PATTERN = re.compile(
    r"|unknown( speaker)?|unk|uu|na|n a|nan|none|null|both|all|overlap\w*|crosstalk|speech|unclear"
)
# Matches "Name: ", "[Name]: ", "- Name: ", ">> Name: " and "[SPEAKER_00] ".
_SPEAKER_PREFIX_PATTERN = re.compile(
    r"\s*(?:-|>>)?\s*(?:\[([^\]\n]{1,60})\]\s*:|[\[(]((?i:speaker|spk)[ _]?\w{1,2})[\])]"
    r"|([^:：\n]{1,60})(?::(?!\S)|：))\s*"
)
_BRACKET_PREFIX_PATTERN = re.compile(r"\s*(?:-|>>)?\s*[\[(]([^\])\n]{1,60})[\])]\s*:?\s*")


def split_label(label: str) -> list[str]:
    """Return the normalized runs of letters and runs of digits in `label`."""
    return re.findall(r"\d+|[^\W\d_]+", normalize_text(label))


def _match_label(pattern: re.Pattern[str], label: str) -> bool:
    return bool(pattern.fullmatch(" ".join(split_label(label))))


def is_participant_role(label: str) -> bool:
    """Return whether `label` is a usual word for the participant, such as Patient or PAR."""
    return " ".join(split_label(label)) in PARTICIPANT_LABELS


def is_other_role(label: str) -> bool:
    """Return whether `label` is a usual word for another person, such as Doctor or INV."""
    return _match_label(_OTHER_PERSON_PATTERN, label)


def is_numbered_speaker(label: str) -> bool:
    """Return whether `label` is a diarizer's label, such as SPEAKER_01, spk_0 or B."""
    return _match_label(_NUMBERED_SPEAKER_PATTERN, label)


def is_generic_person(label: str) -> bool:
    """Return whether `label` denotes a person by a role or a number, and so is no personal name."""
    return is_participant_role(label) or is_other_role(label) or is_numbered_speaker(label)


def has_person_labels(field_name: str, values: Collection[str]) -> bool:
    """Return whether `values`, those of the field `field_name` in all turns, denote people."""
    labels = set(values) - {""}
    if any(is_participant_role(label) or is_other_role(label) for label in labels):
        return True
    # Other single letters, and digits, also occur as phones and ratings.
    is_diarized = labels in ({"A", "B"}, {"A", "B", "C"}) or any(
        len(label) > 2 and is_numbered_speaker(label) for label in labels
    )
    has_names = split_label(field_name) == ["name"] and 2 * len(labels) <= len(values)
    return len(labels) > 1 and (is_diarized or has_names)


def is_pause(label: str) -> bool:
    """Return whether `label` is a usual marker of silence, such as sil or <p:>."""
    return label in ("<p:>", "#", "_") or _match_label(_PAUSE_PATTERN, label)


def is_non_speech(label: str) -> bool:
    """Return whether `label` denotes silence or a non-speech event."""
    return is_pause(label) or _match_label(_NON_SPEECH_PATTERN, label)


def split_tier_name(name: str) -> tuple[str, str]:
    """Return the owner and the annotation layer in `name`: ("ann", "words") for "Ann - words"."""
    words = split_label(name)
    layer_words = [word for word in words if _ANNOTATION_WORD_PATTERN.fullmatch(word)]
    return " ".join(word for word in words if word not in layer_words), " ".join(layer_words)


def is_unattributed(label: str) -> bool:
    """Return whether `label` denotes speech of no particular person, such as "unknown" or "?"."""
    return _match_label(_UNATTRIBUTED_PATTERN, label)


def has_bracketed_names(texts: Collection[str]) -> bool:
    """Return whether most of `texts` have the form "[Name] words", unlike sporadic "[sighs]"."""
    matches = filter(None, map(_BRACKET_PREFIX_PATTERN.match, texts))
    names = [
        match[1]
        for match in matches
        if match.end() < len(match.string) and not is_non_speech(match[1])
    ]
    return len(set(names)) > 1 and 2 * len(names) > len(texts)


def split_speaker_prefix(text: str, brackets_hold_names: bool = False) -> tuple[str | None, str]:
    """Return the name that `text` starts with, as in "Name: words", or None; and the rest.

    In "[Name] words", the name must be a generic person unless `brackets_hold_names`.
    """
    if (match := _BRACKET_PREFIX_PATTERN.match(text)) and not is_non_speech(match[1]):
        name = match[1].strip()
        if brackets_hold_names or (len(name) > 2 and is_generic_person(name)):
            return name, text[match.end() :]
    if match := _SPEAKER_PREFIX_PATTERN.match(text):
        return (match[1] or match[2] or match[3]).strip(), text[match.end() :]
    return None, text
