import numpy as np
import pytest

from helpers.training_sets import EXACT_SOLVER_SETTINGS, make_training_data, make_training_set
from voxstate.models.pools import Pool, TrainingLabels, fuse_pools
from voxstate.models.svm import fit_svm


@pytest.mark.parametrize("specs", [[], [{"name": "minmax"}], [{"name": "standardize", "clip": 4}]])
def test_fuse_pools_clips_scores_for_outlier_features(rng, specs):
    training_set = make_training_set(rng)
    training_data = make_training_data(training_set, specs)
    result = fit_svm(
        training_data,
        kernel="linear",
        c=[1.0],
        epsilon=0.1,
        choose_by="rmse",
        **EXACT_SOLVER_SETTINGS,
    )
    outliers = training_set.features.select_rows(np.arange(2))
    outliers.matrix[:, 1] = [1e6, -1e6]
    scores = result.predictor.predict(training_data.pipeline.transform(outliers).matrix)
    assert (abs(scores).max() < 20) == bool(specs)

    train_ids = training_set.features.ids
    pool = Pool(
        estimator_name="svm",
        ids=outliers.ids,
        scores=scores,
        variance=None,
        train_ids=train_ids,
        validation_ids=train_ids[result.validation_rows],
        validation_scores=result.validation_scores,
        selected_hyperparameters={},
        predictor=None,
    )
    training_labels = TrainingLabels(train_ids, training_set.labels, training_set.speakers, 0)
    fused = fuse_pools([pool], training_labels, "average")
    assert abs(fused.scores).max() < 2 * abs(training_set.labels).max()
