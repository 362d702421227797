"""Find the features that the first system relies on, on the headline split."""

from pathlib import Path

from voxstate.core.sharded import load_features
from voxstate.data.views import GroundTruthView
from voxstate.evaluation.explanation import Explanation, explain_system, subsample_rows
from voxstate.evaluation.predictions import GroundTruth, PredictionTable
from voxstate.evaluation.results import Evaluation, get_evaluated_rows
from voxstate.storage import load, load_field, read_record
from voxstate.transforms.pipeline import FittedPreprocessing


def run_step(
    features: list[Path],
    transforms: Path,
    pools: list[Path],
    predictions: Path,
    ground_truth: Path,
    evaluation: Path,
    fold: str,
    seed: int,
) -> Explanation:
    """Explain `predictions` of `ground_truth` by `features`, `transforms` and `pools` of `fold`.

    `evaluation` names the headline split, whose recordings are subsampled with `seed`.
    """
    truth = GroundTruth.from_view(read_record(ground_truth, GroundTruthView))
    system_predictions = load(predictions, PredictionTable).predictions
    split = load(evaluation, Evaluation).results.splits[0]
    rows = subsample_rows(truth, get_evaluated_rows(truth, [system_predictions], split), seed)
    preprocessing = load(transforms, FittedPreprocessing, fold)
    hyperparameters = [
        preprocessing.selected_hyperparameters,
        *(load_field(path, "selected_hyperparameters", fold) for path in pools),
    ]
    return explain_system(
        truth,
        rows,
        load_features(features, fold, truth.ids[rows].tolist()),
        system_predictions,
        preprocessing.pipeline,
        preprocessing.task_pooling,
        hyperparameters,
        seed,
    )
