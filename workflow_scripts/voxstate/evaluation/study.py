"""Evaluation of a whole study: fills every table of `Results`."""

from collections.abc import Iterator
from dataclasses import asdict

import numpy as np

from voxstate.evaluation.bootstrap import SpeakerBootstrap, compute_estimates
from voxstate.evaluation.clinical_utility import compute_interval_coverage
from voxstate.evaluation.comparison import PairedComparison
from voxstate.evaluation.confounds import ConfoundFits
from voxstate.evaluation.longitudinal import evaluate_longitudinal_change
from voxstate.evaluation.metrics import compute_adjusted_rand_index
from voxstate.evaluation.predictions import EVALUATION_SPLITS, GroundTruth, Predictions
from voxstate.evaluation.results import MetricRecord, Results, get_evaluated_rows
from voxstate.evaluation.robustness import compute_duration_r_squared, evaluate_robustness
from voxstate.evaluation.subgroups import add_subgroup_results
from voxstate.evaluation.tasks import evaluate_tasks


def evaluate_study(
    ground_truth: GroundTruth,
    systems: dict[str, Predictions],
    transductive: dict[str, bool],
    confound_fits: ConfoundFits,
    resamples: int,
    seed: int,
) -> Results:
    """Evaluate `systems` and `confound_fits` against `ground_truth`, on every labelled split.

    The last of `systems` is the baseline. `transductive` says for each system whether it used
    the test recordings. Intervals are from `resamples` bootstrap resamples, drawn with `seed`.
    """
    results = Results(
        systems=list(systems),
        classes=ground_truth.classes,
        background_fraction=confound_fits.background_fraction,
        level=ground_truth.level,
        has_positive=ground_truth.has_positive,
        shared_speakers=ground_truth.shared_speakers,
    )
    *system_names, baseline_name = systems
    non_baseline_systems = {system: systems[system] for system in system_names}
    for split in EVALUATION_SPLITS:
        rows = get_evaluated_rows(ground_truth, list(systems.values()), split)
        if not len(rows):
            continue
        bootstrap = SpeakerBootstrap(ground_truth, rows, resamples, seed)
        results.splits.append(split)
        if not bootstrap.is_testable:
            results.untestable_splits.append(split)

        metrics_by_system = {}
        for system, predictions in systems.items():
            results.metrics += _evaluate_levels(
                bootstrap, predictions, system, split, transductive[system]
            )
            metrics_by_system[system] = bootstrap.compute_metrics(predictions)

        comparison = PairedComparison(results, bootstrap, split)
        results.comparisons += comparison.compare_systems(metrics_by_system)
        results.confounds += comparison.compare_confounds(
            confound_fits.fits, metrics_by_system[baseline_name]
        )
        add_subgroup_results(results, bootstrap, non_baseline_systems, split)

        for system, predictions in non_baseline_systems.items():
            if confound_fits.log_durations is not None and ground_truth.level == "recording":
                scores = predictions.values[predictions.get_indices(rows)]
                r_squared = compute_duration_r_squared(confound_fits.log_durations[rows], scores)
                results.duration_r_squared.setdefault(system, r_squared)
            results.robustness += evaluate_robustness(bootstrap, predictions, system, split)
            results.tasks += evaluate_tasks(comparison, predictions, system)
            results.longitudinal += evaluate_longitudinal_change(comparison, predictions, system)
    return results


def _evaluate_levels(
    bootstrap: SpeakerBootstrap,
    predictions: Predictions,
    system: str,
    split: str,
    is_transductive: bool,
) -> Iterator[MetricRecord]:
    """Yield the metrics of `predictions` by recording, by speaker and by visit."""
    for level in ("recording", "speaker", "visit"):
        metrics = bootstrap.compute_metrics(predictions, level)
        if level == "recording":
            if predictions.clusters is not None:
                clusters = predictions.clusters[predictions.get_indices(bootstrap.rows)]
                rand_index = compute_adjusted_rand_index(clusters, bootstrap.speaker_codes)
                metrics["cluster_ari"] = np.array([rand_index])
                metrics["clusters"] = np.array([len(set(clusters.tolist()))])
            metrics |= bootstrap.compute_within_speaker_correlation(predictions)
        if predictions.intervals is not None:
            bounds = predictions.intervals[predictions.get_indices(bootstrap.rows)]
            metrics["coverage"] = compute_interval_coverage(bootstrap, bounds, level)
        for metric, estimate in compute_estimates(metrics).items():
            yield MetricRecord(
                system=system,
                split=split,
                level=level,
                metric=metric,
                n_speakers=bootstrap.speaker_count,
                transductive=is_transductive,
                **asdict(estimate),
            )
