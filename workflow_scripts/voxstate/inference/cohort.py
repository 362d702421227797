"""Apply a saved model to a labelled cohort, and evaluate its predictions there.

Recordings are analyzed and validated as in the workflow, turned into records and scored as in
`voxstate predict`, and evaluated by the workflow's functions.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from voxstate.audio.shard_analysis import ShardAnalysis, analyze_shard
from voxstate.config.loading import BASELINE_SYSTEM
from voxstate.config.schema import Settings
from voxstate.core.chunks import iter_chunks
from voxstate.core.errors import InputError
from voxstate.core.feature_matrix import stack_rows
from voxstate.core.file_signature import get_file_signature
from voxstate.data.study import Study
from voxstate.data.view_builders import build_feature_table_view
from voxstate.evaluation.confounds import build_quality_features
from voxstate.evaluation.explanation import Explanation, explain_system, subsample_rows
from voxstate.evaluation.external import build_external_predictions
from voxstate.evaluation.predictions import GroundTruth, Predictions
from voxstate.evaluation.results import Results, get_evaluated_rows
from voxstate.evaluation.study import evaluate_study
from voxstate.features.table import TableFeatures, load_table_features
from voxstate.inference.model import Model
from voxstate.inference.records import InputRecord, LoadedClip, build_table_record, extract_records
from voxstate.inference.scoring import Scorer

RECORDINGS_PER_SHARD = 200


@dataclass(frozen=True)
class Cohort:
    """A study's recordings as a model reads them."""

    records: list[InputRecord]  # the usable ones, in manifest order
    analyses: list[ShardAnalysis]  # empty for a model of a feature table
    table: TableFeatures | None  # None for a model of audio
    refusals: dict[str, str] = field(default_factory=dict)  # by id, why the model gives no score


@dataclass(frozen=True)
class CohortEvaluation:
    """A model's results on a cohort."""

    predictions: Predictions
    predictions_by_system: dict[str, Predictions]  # those, and then the baseline's
    results: Results
    explanation: Explanation
    warned_count: int  # recordings for which the model has a warning


def load_cohort(model: Model, study: Study, settings: Settings) -> Cohort:
    """Return the recordings of `study`, read under `settings`, with the features of `model`."""
    table = None
    analyses: list[ShardAnalysis] = []
    if model.feature_pipeline.table_columns:
        table = _load_table(model, study, settings)
        rows = zip(table.ids.tolist(), table.matrix, strict=True)
        records = [build_table_record(model, record_id, values) for record_id, values in rows]
    else:
        records, analyses = _load_audio(model, study)
    usable_by_id = {record.id: record for record in records if record.features is not None}
    usable_records = [
        usable_by_id[segment.id].attach_segment(segment)
        for segment in study.manifest.recordings
        if segment.id in usable_by_id
    ]
    refusals = {
        record.id: "; ".join(record.warnings) for record in records if record.features is None
    }
    return Cohort(usable_records, analyses, table, refusals)


def _load_audio(model: Model, study: Study) -> tuple[list[InputRecord], list[ShardAnalysis]]:
    """Analyze each shard, and extract its features while its decoded audio is in memory."""
    pipeline = model.feature_pipeline
    sources = [
        replace(segment.audio_source, file_signature=get_file_signature(segment.path))
        for segment in study.recordings
    ]
    records: list[InputRecord] = []
    analyses = []
    for shard in iter_chunks(len(sources), RECORDINGS_PER_SHARD):
        analysis = analyze_shard(
            sources[shard],
            pipeline.sample_rate,
            pipeline.remove_dropouts,
            trim_by_level=pipeline.trim_by_level,
        )
        if not study.manifest.errors:  # otherwise validation will fail
            clips = analysis.iter_clips(pipeline.margin_seconds)
            records += extract_records(
                model, map(LoadedClip, clips, analysis.dropout_seconds, strict=True)
            )
        analyses.append(replace(analysis, decoded=analysis.decoded[:0].copy()))
    return records, analyses


def _load_table(model: Model, study: Study, settings: Settings) -> TableFeatures:
    """Read the model's columns. The cohort's missing-value codes override the model's."""
    pipeline = model.feature_pipeline
    view = build_feature_table_view(study, settings, settings.features.table or [settings.manifest])
    missing_values = pipeline.missing_values | settings.missing_values
    view = replace(
        view,
        requested_columns=pipeline.table_columns,
        table_options=replace(view.table_options, missing_values=missing_values),
    )
    table = load_table_features(view, set())
    if not table.problems and table.names.tolist() != pipeline.table_columns:
        reserved_columns = sorted(set(pipeline.table_columns) - set(table.names.tolist()))
        raise InputError(
            "A feature of the model is this study's target or confound: "
            f"{', '.join(reserved_columns)}."
        )
    return table


def evaluate_cohort(
    scorer: Scorer, cohort: Cohort, truth: GroundTruth, settings: Settings
) -> CohortEvaluation:
    """Score `cohort` with `scorer`, and compare with `truth` under the cohort's `settings`."""
    model = scorer.model
    scored_records = list(scorer.score_records(cohort.records))
    scores = np.array([scored.raw_scores for scored in scored_records])
    recording_scores = None
    if model.task_pooling:
        separate_records = (replace(record, speaker="") for record in cohort.records)
        recording_scores = np.array(
            [scored.raw_scores for scored in scorer.score_records(separate_records)]
        )
    calibration = model.calibration
    if calibration and truth.classes != model.classes:  # see `remap_to_model_classes`
        calibration = replace(
            calibration, prior=calibration.prior[::-1], center=calibration.center[::-1]
        )
        scores = _reverse_binary_scores(scores)
        if recording_scores is not None:
            recording_scores = _reverse_binary_scores(recording_scores)
    system = "model" if model.system == BASELINE_SYSTEM else model.system
    predictions, baseline, confound_fits = build_external_predictions(
        truth,
        system,
        np.array([record.id for record in cohort.records]),
        scores,
        recording_scores,
        model.fusion.offset,
        calibration,
        build_quality_features(cohort.analyses) if cohort.analyses else None,
        settings.seed,
    )
    if model.intervals:
        bounds = [(score.low, score.high) for score in map(scorer.build_score, scored_records)]
        predictions = replace(predictions, intervals=np.array(bounds))
    systems = {system: predictions, BASELINE_SYSTEM: baseline}
    is_transductive = dict.fromkeys(systems, False)
    results = evaluate_study(
        truth, systems, is_transductive, confound_fits, settings.evaluation.resamples, settings.seed
    )
    if not results.splits:
        raise InputError(f"No usable recording has a label in '{settings.target}'.")
    return CohortEvaluation(
        predictions=predictions,
        predictions_by_system=systems,
        results=results,
        explanation=_explain_predictions(model, cohort, truth, predictions, settings.seed),
        warned_count=sum(bool(scored.record.warnings) for scored in scored_records),
    )


def _reverse_binary_scores(scores: np.ndarray) -> np.ndarray:
    """Return `scores`, (recordings, 1) or (recordings, 2), with the two classes swapped."""
    return -scores if scores.shape[1] == 1 else scores[:, ::-1]


def _explain_predictions(
    model: Model, cohort: Cohort, truth: GroundTruth, predictions: Predictions, seed: int
) -> Explanation:
    rows = subsample_rows(truth, get_evaluated_rows(truth, [predictions], "external"), seed)
    features_by_id = {record.id: record.features for record in cohort.records if record.features}
    features = stack_rows([features_by_id[record_id] for record_id in truth.ids[rows]])
    if cohort.table:
        features = replace(features, names=cohort.table.names)
    return explain_system(
        truth, rows, features, predictions, model.transform_pipeline, model.task_pooling, [], seed
    )
