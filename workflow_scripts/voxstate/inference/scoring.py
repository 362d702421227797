"""Score new recordings with a saved model: `voxstate predict`, `evaluate` and the Python API."""

import itertools
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from voxstate.core.errors import InputError
from voxstate.core.feature_matrix import factorize, get_group_indices, stack_rows
from voxstate.inference.inputs import read_inputs, replace_turn_settings
from voxstate.inference.model import Model
from voxstate.inference.records import InputRecord
from voxstate.inference.serialization import read_model
from voxstate.io.writing import encode_csv
from voxstate.models.calibration import predict_classes
from voxstate.models.intervals import clip_to_scale

BATCH_SIZE = 64  # recordings, or visits, that share one pass over the model's arrays
CONDITION_SHIFT_WARNING = "other conditions than in training, such as noise, echo or a telephone"

type PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Score:
    """The result for one recording, one table row, or one speaker."""

    id: str
    prediction: float | str | None = None  # None if the recording is unusable; `note` says why
    low: float | None = None  # this and `high`: the 90% prediction interval of a regression
    high: float | None = None
    note: str = ""
    probabilities: dict[str, float] = field(default_factory=dict)  # by class
    speaker: str = ""  # this and `visit` come from a manifest
    visit: str = ""


@dataclass(frozen=True)
class ScoredRecord:
    """A record with the model's output for it, and with the warnings that scoring added."""

    record: InputRecord
    raw_scores: np.ndarray | None = None  # (K,), before any calibration; None if it is unusable
    interval_scale: float = 1.0  # the factor on the width of its prediction interval


class Scorer:
    """Scores inputs with `model`. `load_model` returns one."""

    def __init__(self, model: Model) -> None:
        self.model = model

    def predict(
        self,
        inputs: PathLike | Iterable[PathLike],
        speaker: str | None = None,
        channel: int | None = None,
        turns: Mapping[str, object] | None = None,
    ) -> list[Score]:
        """Return a score for each recording or table row in `inputs`.

        `inputs` are audio files, directories, manifests or feature tables. An audio file that is
        given twice is scored once. A model of several tasks gives each row of a manifest the score
        of its visit. With `speaker`, all inputs belong to that person, and their joint score comes
        last. `channel` counts from 1, and is needed where a file's channels differ. `turns`
        replaces the study's setting of that name, for a manifest with turn files.
        """
        if channel is not None and channel < 1:
            raise InputError(f"channel must be >= 1, got {channel}.")
        paths = list(map(Path, [inputs] if isinstance(inputs, str | os.PathLike) else inputs))
        model = self.model if turns is None else replace_turn_settings(self.model, turns)
        scored_records = list(self.score_records(read_inputs(model, paths, channel)))
        scores = [self.build_score(scored) for scored in scored_records]
        if speaker:
            scores.append(self._build_joint_score(speaker, scored_records))
        return scores

    def score_records(self, records: Iterable[InputRecord]) -> Iterator[ScoredRecord]:
        """Yield the scores of `records`, in their order.

        With task pooling, records of one speaker and visit are scored together, and a record
        without a speaker is a visit of its own.
        """
        if self.model.task_pooling:
            yield from self._score_visits(list(records))
            return
        for batch in itertools.batched(records, BATCH_SIZE, strict=False):
            for scored in self._score_batch(batch, visits=range(len(batch))):
                # Over a large directory, the features would fill the memory.
                yield replace(scored, record=replace(scored.record, features=None))

    def to_csv(self, scores: list[Score]) -> bytes:
        """Return `scores` as the CSV output of `voxstate predict`."""
        classes = self.model.classes
        has_speakers = any(score.speaker for score in scores)
        header = ["id", "prediction", "low", "high", "note", *(f"p_{name}" for name in classes)]
        if has_speakers:
            header += ["speaker", "visit"]
        rows = []
        for score in scores:
            row = [score.id, score.prediction, score.low, score.high, score.note]
            row += [score.probabilities.get(name) for name in classes]
            if has_speakers:
                row += [score.speaker, score.visit]
            rows.append(row)
        return encode_csv(header, rows)

    def _score_batch(
        self, records: Sequence[InputRecord], visits: Sequence[int]
    ) -> list[ScoredRecord]:
        """Score `records` in one pass. Those with the same code in `visits` are one visit."""
        scored_records = [ScoredRecord(record) for record in records]
        # Two inputs may have the same id, so rows are identified by their record's index.
        features_by_index = {
            index: record.features.assign_id(str(index))
            for index, record in enumerate(records)
            if record.features is not None
        }
        if not features_by_index:
            return scored_records
        features = stack_rows(list(features_by_index.values()))
        record_indices = features.ids.astype(int)
        output = self.model.compute_scores(
            features,
            tasks=np.array([record.task for record in records])[record_indices],
            visits=np.array(visits)[record_indices],
        )
        for row, index in enumerate(features_by_index):
            record = records[index]
            if output.has_condition_shift[row]:
                record = replace(record, warnings=[*record.warnings, CONDITION_SHIFT_WARNING])
            interval_scale = float(output.interval_scales[row])
            scored_records[index] = ScoredRecord(record, output.scores[row], interval_scale)
        return scored_records

    def _score_visits(self, records: list[InputRecord]) -> list[ScoredRecord]:
        if not records:
            return []
        visit_keys = [
            f"{record.speaker}\n{record.visit}" if record.speaker else str(index)
            for index, record in enumerate(records)
        ]
        visit_codes = factorize(np.array(visit_keys))
        scored_by_index: dict[int, ScoredRecord] = {}
        for visits in itertools.batched(get_group_indices(visit_codes), BATCH_SIZE, strict=False):
            indices = np.concatenate(visits).tolist()
            batch = self._score_batch(
                [records[index] for index in indices], visit_codes[indices].tolist()
            )
            scored_by_index.update(zip(indices, batch, strict=True))
            for visit_indices in visits:
                visit = [scored_by_index[index] for index in visit_indices]
                scored_by_index.update(zip(visit_indices, self._check_tasks(visit), strict=True))
        return [scored_by_index[index] for index in range(len(records))]

    def _check_tasks(self, visit: list[ScoredRecord]) -> list[ScoredRecord]:
        """Return `visit` with warnings for unknown and missing tasks, and a wider interval."""
        tasks_by_record = [self._assign_tasks(scored.record) for scored in visit]
        present_tasks = {task for tasks in tasks_by_record for task in tasks}
        if not present_tasks:
            return visit
        task_scale, missing_tasks = self.model.compute_missing_task_scale(present_tasks)
        checked_visit = []
        for scored, tasks in zip(visit, tasks_by_record, strict=True):
            warnings = list(scored.record.warnings)
            if tasks and tasks[0] != scored.record.task:
                warnings.append(f"taken for the task '{tasks[0]}'")
            if tasks and missing_tasks:
                warnings.append(f"the visit lacks {', '.join(missing_tasks)}")
            record = replace(scored.record, warnings=warnings)
            checked_visit.append(
                ScoredRecord(record, scored.raw_scores, task_scale * scored.interval_scale)
            )
        return checked_visit

    def _assign_tasks(self, record: InputRecord) -> list[str]:
        """Return the training task that task pooling assigns to each row of `record`."""
        task_pooling = self.model.task_pooling
        if task_pooling is None or record.features is None:
            return []
        declared_tasks = np.full(len(record.features.ids), record.task)
        task_codes = task_pooling.encode_tasks(record.features.matrix, declared_tasks)
        return [task_pooling.tasks[code] for code in task_codes]

    def _build_joint_score(self, speaker: str, scored_records: list[ScoredRecord]) -> Score:
        """Return the mean of the scores; with task pooling, the score of all as one visit."""
        usable = [scored for scored in scored_records if scored.raw_scores is not None]
        note = f"joint score of {len(usable)} recording(s)"
        if warned_count := sum(bool(scored.record.warnings) for scored in usable):
            note += f", {warned_count} of them with a note"
        joint_record = InputRecord(speaker, warnings=[note])
        if not usable:
            return self.build_score(ScoredRecord(joint_record))
        if self.model.task_pooling:
            visit = [replace(scored.record, speaker=speaker, visit="") for scored in usable]
            return self.build_score(replace(self._score_visits(visit)[0], record=joint_record))
        joint = ScoredRecord(
            joint_record,
            raw_scores=np.array([scored.raw_scores for scored in usable]).mean(axis=0),
            interval_scale=max(scored.interval_scale for scored in usable),
        )
        return self.build_score(joint, averaged_count=len(usable))

    def build_score(self, scored: ScoredRecord, averaged_count: int = 0) -> Score:
        """Calibrate `scored`, or add the interval for a mean of `averaged_count` recordings."""
        model = self.model
        record = scored.record
        score = Score(
            record.id, note="; ".join(record.warnings), speaker=record.speaker, visit=record.visit
        )
        if scored.raw_scores is None:
            return score
        if model.calibration:
            probabilities = model.calibration.predict_probabilities(scored.raw_scores[None])
            (class_index,) = predict_classes(probabilities, model.calibration.prior)
            return replace(
                score,
                prediction=model.classes[class_index],
                probabilities=dict(zip(model.classes, probabilities[0].tolist(), strict=True)),
            )
        assert model.intervals is not None
        # A joint score is a mean, whose rounding error can exceed the scale.
        prediction = float(clip_to_scale(scored.raw_scores, model.scale)[0])
        low, high = model.intervals.compute_interval(
            prediction, averaged_count, scored.interval_scale, model.scale
        )
        return replace(score, prediction=prediction, low=low, high=high)


def load_model(directory: PathLike) -> Scorer:
    """Load the model in `directory`, such as results/models/default.

    Raises InputError if it is damaged, too new, or cannot score new recordings.
    """
    return Scorer(read_model(Path(directory)))
