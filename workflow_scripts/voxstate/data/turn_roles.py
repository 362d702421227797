"""Assign each label of a turn file to the participant, another person or nobody.

A label whose role is neither declared nor evident raises InputError with the line to paste.
"""

import difflib
import itertools
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, replace

from voxstate.core.errors import InputError
from voxstate.data.spans import Span, compute_covered_share, merge_spans, sum_durations
from voxstate.data.turn_settings import REDACTED_LABEL, TURN_SPEAKER_SEPARATOR, ParticipantNames
from voxstate.io.table import normalize_text
from voxstate.io.turns import labels as vocabulary
from voxstate.io.turns.records import Turn

MAX_LISTED_LABELS = 8
MAX_LABEL_COUNT = 100  # more than this are words, not speakers
MIN_NAME_SIMILARITY = 0.75
MIN_SUBSTRING_LENGTH = 4  # of a name that another label contains
MAX_UNATTRIBUTED_SHARE = 0.05  # of the participant's time, that a diarizer may leave unlabeled
MAX_TIER_OVERLAP = 0.5  # share of a person's tier that may coincide with other people's speech
MAX_LABEL_OVERLAP = 0.9  # the same for a speaker label
MIN_PAUSE_LABEL_SHARE = 0.3  # of the intervals of a tier without gaps
MIN_GAPLESS_COVERAGE = 0.95  # of the time from the start of a tier to its end


@dataclass(frozen=True)
class AssignedTurns:
    """The turns of people, with their text. Turns of nobody are omitted."""

    participant: list[Turn]
    others: list[Turn]


@dataclass(frozen=True)
class _LabelEvidence:
    """How the turns of one undeclared label relate to the rest of the file."""

    first_turn: Turn
    overlap: float  # share of its time inside the turns of the participant and of known people
    participant_coverage: float  # share of the participant's time inside its turns
    is_only_other: bool  # whether the participant has the only other label


@dataclass(frozen=True)
class _Ambiguity:
    """A label whose role must be declared."""

    turn: Turn  # its first turn
    reason: str
    suggested_key: str  # of the setting `turns`


def assign_roles(file_name: str, turns: list[Turn], names: ParticipantNames) -> AssignedTurns:
    """Split the non-empty list `turns` by role. `file_name` is used in error messages."""
    return _RoleAssigner(file_name, names).assign_turns(turns)


def _merge_turns(turns: list[Turn]) -> list[Span]:
    return merge_spans((turn.start, turn.end) for turn in turns)


class _RoleAssigner:
    """Applies the declarations in `names`, and the vocabulary of labels, to one file."""

    def __init__(self, file_name: str, names: ParticipantNames) -> None:
        self.file_name = file_name
        self.names = names
        self.settings = names.settings
        self.participant_labels = set(map(normalize_text, names.labels))
        self.other_labels = set(map(normalize_text, self.settings.others))
        self.ignored_labels = set(map(normalize_text, self.settings.ignore))
        self.person_labels = self.participant_labels | self.other_labels

    def assign_turns(self, turns: list[Turn]) -> AssignedTurns:
        if not any(turn.speaker for turn in turns):
            self._require_unlabeled_participant(turns[0])
            return AssignedTurns([turn for turn in turns if not self._is_pause(turn)], [])
        turns_by_label = self._group_by_label(self._drop_annotation_tiers(turns))
        unlabeled_turns = turns_by_label.pop("", [])
        participant_keys = [label for label in turns_by_label if label in self.participant_labels]
        if self.settings.unlabeled == "participant" and unlabeled_turns and not participant_keys:
            participant_keys = [""]
            turns_by_label[""], unlabeled_turns = unlabeled_turns, []
        if not participant_keys:
            raise self._build_missing_participant_error(turns)
        self._reject_pause_labels(turns_by_label)
        participant_turns = [turn for key in participant_keys for turn in turns_by_label.pop(key)]
        other_turns = self._select_other_people(turns_by_label, participant_turns)
        if self.settings.unlabeled == "participant":
            return AssignedTurns(participant_turns + unlabeled_turns, other_turns)
        self._reject_unlabeled_turns(unlabeled_turns, participant_turns)
        return AssignedTurns(participant_turns, other_turns + unlabeled_turns)

    def _build_error(self, turn: Turn, message: str) -> InputError:
        return InputError(f"{self.file_name}, {turn.location}{message}")

    def _is_pause(self, turn: Turn) -> bool:
        text = normalize_text(turn.text)
        return bool(text) and (text in self.ignored_labels or vocabulary.is_pause(text))

    def _is_nobody(self, label: str) -> bool:
        if not label:
            return self.settings.unlabeled == "ignore"
        is_nobody = label in self.ignored_labels or vocabulary.is_non_speech(label)
        return is_nobody and label not in self.person_labels

    def _drop_annotation_tiers(self, turns: list[Turn]) -> list[Turn]:
        """Return `turns` without tiers such as "comments", or "Ann - phones" beside "Ann"."""
        tier_names = {turn.speaker for turn in turns if turn.is_tier and turn.speaker}
        parts_by_name = {name: vocabulary.split_tier_name(name) for name in tier_names}
        declared_names = {name for name in tier_names if normalize_text(name) in self.person_labels}
        speech_layers = {"", *(parts_by_name[name][1] for name in declared_names)}
        owners = {"", *(owner for owner, layer in parts_by_name.values() if layer in speech_layers)}
        annotation_names = {
            name
            for name, (owner, layer) in parts_by_name.items()
            if owner in owners and layer not in speech_layers
        }
        return [turn for turn in turns if turn.speaker not in annotation_names]

    def _group_by_label(self, turns: list[Turn]) -> dict[str, list[Turn]]:
        """Return the turns that can be speech, in time order, by normalized label ("" for none)."""
        turns_by_label = defaultdict(list)
        previous_speaker = None
        for turn in sorted(turns, key=lambda turn: (turn.start, turn.end, turn.speaker or "")):
            if not turn.speaker and self.settings.unlabeled == "previous":
                turn = replace(turn, speaker=previous_speaker)
            label = normalize_text(turn.speaker or "")
            if not self._is_nobody(label) and not self._is_pause(turn):
                turns_by_label[label].append(turn)
                previous_speaker = turn.speaker
        return dict(turns_by_label)

    def _require_unlabeled_participant(self, first_turn: Turn) -> None:
        if self.names.is_declared and self.settings.unlabeled != "participant":
            raise self._build_error(
                first_turn,
                f" on: the participant is named '{self.names.labels[0]}', but the file has no "
                "speaker labels. Export it with speakers. Only if every turn in it is the "
                f"participant's, set `{self.settings.format_line('participant')}`",
            )

    def _build_missing_participant_error(self, turns: list[Turn]) -> InputError:
        labels = list(dict.fromkeys(turn.speaker for turn in turns if turn.speaker))
        if any(normalize_text(label) in self.participant_labels for label in labels):
            return self._build_error(turns[0], " on: the participant's turns are all pauses")
        example = max(
            reversed(labels),
            key=lambda label: (
                vocabulary.is_participant_role(label),
                not vocabulary.is_other_role(label) and not self._is_nobody(normalize_text(label)),
                not vocabulary.split_tier_name(label)[1],
            ),
        )
        name = f"'{self.names.labels[0]}'" if self.names.labels else "a named participant"
        line = self.settings.format_line(speaker=[example])
        advice = f"Name the participant, as in `{line}`, or by row in a column `turn_speaker`"
        if self.names.turn_speaker:
            advice = "Correct the row's `turn_speaker`"
        listed_labels = ", ".join(labels[:MAX_LISTED_LABELS])
        return self._build_error(
            turns[0], f" on: no turn is of {name}, only of {listed_labels}. {advice}"
        )

    def _reject_pause_labels(self, turns_by_label: dict[str, list[Turn]]) -> None:
        """Raise InputError for a tier whose pauses seem to have a label of unknown meaning."""
        for turns in turns_by_label.values():
            marker_turn = _find_pause_marker(turns) if turns[0].is_tier else None
            if marker_turn and normalize_text(marker_turn.text) not in self.person_labels:
                raise self._build_error(
                    marker_turn,
                    f": the tier '{marker_turn.speaker}' has no gaps, and the label "
                    f"'{marker_turn.text}' recurs in it. If that marks pauses, set "
                    f"`{self.settings.format_line(ignore=[marker_turn.text])}`. Otherwise put the "
                    "label of the pauses under `ignore`, or this one under `others`",
                )

    def _reject_unlabeled_turns(self, turns: list[Turn], participant_turns: list[Turn]) -> None:
        if not turns or self.settings.unlabeled:
            return
        seconds = sum_durations(_merge_turns(turns))
        # A diarizer leaves a few segments without a speaker. They are kept out of the speech.
        is_diarized = vocabulary.is_numbered_speaker(participant_turns[0].speaker or "")
        participant_seconds = sum_durations(_merge_turns(participant_turns))
        if is_diarized and seconds <= MAX_UNATTRIBUTED_SHARE * participant_seconds:
            return
        raise self._build_error(
            turns[0],
            f": {len(turns)} turn(s) or cue(s), {seconds:.1f} s in all, have no speaker's name. If "
            f"each continues the previous speaker, set `{self.settings.format_line('previous')}`. "
            "The other values of `unlabeled` are participant, other and ignore",
        )

    def _select_other_people(
        self, turns_by_label: dict[str, list[Turn]], participant_turns: list[Turn]
    ) -> list[Turn]:
        """Return the turns of other people in `turns_by_label`, which excludes the participant."""
        if len(turns_by_label) > MAX_LABEL_COUNT:
            raise self._build_error(
                participant_turns[0],
                f": {len(turns_by_label)} different speaker labels exceed the limit of "
                f"{MAX_LABEL_COUNT}. Keep the words out of the labels",
            )
        participant_spans = _merge_turns(participant_turns)
        spans_by_label = {label: _merge_turns(turns) for label, turns in turns_by_label.items()}
        # A tier that covers most of the participant's speech annotates it, whatever its name.
        spans_by_label = {
            label: spans
            for label, spans in spans_by_label.items()
            if not turns_by_label[label][0].is_tier
            or label in self.other_labels
            or vocabulary.is_generic_person(label)
            or compute_covered_share(participant_spans, spans) <= MAX_TIER_OVERLAP
        }
        participant_labels = sorted({turn.speaker for turn in participant_turns if turn.speaker})
        known_spans = [
            span
            for label, spans in spans_by_label.items()
            if label in self.other_labels or vocabulary.is_generic_person(label)
            for span in spans
        ]
        speech_spans = merge_spans(participant_spans + known_spans)
        ambiguities = []
        for label, spans in spans_by_label.items():
            if label in self.other_labels:
                continue
            evidence = _LabelEvidence(
                first_turn=turns_by_label[label][0],
                overlap=compute_covered_share(spans, speech_spans),
                participant_coverage=compute_covered_share(participant_spans, spans),
                is_only_other=len(spans_by_label) == 1,
            )
            if ambiguity := self._find_ambiguity(evidence, participant_labels):
                ambiguities.append(ambiguity)
        if ambiguities:
            raise self._build_ambiguity_error(ambiguities)
        return [turn for label in spans_by_label for turn in turns_by_label[label]]

    def _find_ambiguity(
        self, evidence: _LabelEvidence, participant_labels: list[str]
    ) -> _Ambiguity | None:
        """Return why the label of `evidence` may not be another person, or None."""
        turn = evidence.first_turn
        label = turn.speaker or ""
        for name in participant_labels:
            if _is_spelling_variant(label, name):
                return _Ambiguity(turn, f"resembles the participant's '{name}'", "speaker")
        if turn.is_tier and evidence.participant_coverage > MAX_TIER_OVERLAP:
            reason = "covers most of the participant's speech (list a pause label under `ignore`)"
            return _Ambiguity(turn, reason, "ignore")
        if vocabulary.is_generic_person(label):
            return None
        if any(_is_same_series(label, name) for name in participant_labels):
            return None
        if evidence.overlap > (MAX_TIER_OVERLAP if turn.is_tier else MAX_LABEL_OVERLAP):
            return _Ambiguity(turn, f"lies {evidence.overlap:.0%} inside other turns", "ignore")
        owner, layer = vocabulary.split_tier_name(label)
        if layer and not owner:
            return _Ambiguity(turn, "names an annotation", "ignore")
        if vocabulary.is_unattributed(label):
            return _Ambiguity(turn, "names no person", "others")
        if turn.is_tier and not evidence.is_only_other:
            key = "ignore" if layer or evidence.overlap > MAX_TIER_OVERLAP / 2 else "others"
            return _Ambiguity(turn, "may be a person's tier or an annotation", key)
        if self.settings.unlabeled == "previous" and not evidence.is_only_other:
            return _Ambiguity(turn, "may be a name or a word before a colon", "others")
        if REDACTED_LABEL in self.participant_labels | self.ignored_labels:
            return _Ambiguity(turn, "may be a name that the saved model does not store", "others")
        return None

    def _build_ambiguity_error(self, ambiguities: list[_Ambiguity]) -> InputError:
        added_labels: dict[str, list[str]] = defaultdict(list)
        for ambiguity in ambiguities:
            added_labels[ambiguity.suggested_key].append(ambiguity.turn.speaker or "")
        steps = []
        if self.names.turn_speaker and "speaker" in added_labels:
            labels = [self.names.turn_speaker, *added_labels.pop("speaker")]
            steps.append(f"write `{TURN_SPEAKER_SEPARATOR.join(labels)}` in `turn_speaker`")
        if added_labels:
            steps.append(f"set `{self.settings.format_line(None, **added_labels)}`")
        reasons = "; ".join(f"'{item.turn.speaker}' {item.reason}" for item in ambiguities)
        return self._build_error(
            ambiguities[0].turn,
            f": {reasons}. Under `turns`, a label is the participant (`speaker`), another person "
            f"(`others`) or nobody (`ignore`). If this is right, {' and '.join(steps)}",
        )


def _find_pause_marker(turns: list[Turn]) -> Turn | None:
    """Return the first of `turns` whose one-word text alternates with others, if they have no gaps.

    `turns` are the intervals of one tier, in time order.
    """
    spans = _merge_turns(turns)
    if not spans or sum_durations(spans) < MIN_GAPLESS_COVERAGE * (spans[-1][1] - spans[0][0]):
        return None
    texts = [normalize_text(turn.text) for turn in turns]
    run_counts = Counter(text for text, _ in itertools.groupby(texts))
    markers = [
        text
        for text, count in run_counts.most_common(2)
        if len(text.split()) == 1 and count >= max(2, MIN_PAUSE_LABEL_SHARE * len(texts))
    ]
    marker = min(markers, key=lambda text: text in ("speech", "sounding"), default=None)
    return None if marker is None else turns[texts.index(marker)]


def _is_same_series(label: str, name: str) -> bool:
    """Return whether `label` and `name` are ids of one pattern, such as FEE078 and MEE076."""
    label_pattern, name_pattern = (
        re.sub(r"\d+", "0", re.sub(r"[^\W\d_]", "a", text)) for text in (label, name)
    )
    return "0" in name_pattern and label_pattern == name_pattern


def _is_spelling_variant(label: str, name: str) -> bool:
    """Return whether `label` may be a typo, an abbreviation or a synonym of `name`."""
    owners = [vocabulary.split_tier_name(text)[0] for text in (label, name)]
    if all(owners) and owners[0] != owners[1]:  # such as "Ann - words" and "Bo - words"
        label, name = owners
    label_words, name_words = (
        [word.lstrip("0") or "0" for word in vocabulary.split_label(text)] for text in (label, name)
    )
    if label_words == name_words or all(map(vocabulary.is_participant_role, (label, name))):
        return True
    if vocabulary.is_other_role(label) or not label_words or not name_words:
        return False
    if all(map(vocabulary.is_numbered_speaker, (label, name))):
        return label_words[-1] == name_words[-1]
    label_numbers, name_numbers = (
        [word for word in words if word.isdigit()] for words in (label_words, name_words)
    )
    if label_numbers and name_numbers and label_numbers != name_numbers:
        return False
    if _is_same_series(label, name) and len(label_words[0]) == 1:  # such as P01 and I01
        return False
    shorter, longer = sorted(("".join(label_words), "".join(name_words)), key=len)
    remaining_letters = iter(longer)
    is_abbreviation = shorter[0] == longer[0] and all(
        letter in remaining_letters for letter in shorter
    )
    return (
        is_abbreviation
        or set(name_words) < set(label_words)
        or (len(shorter) >= MIN_SUBSTRING_LENGTH and shorter in longer)
        or difflib.SequenceMatcher(None, shorter, longer).ratio() >= MIN_NAME_SIMILARITY
    )
