"""The statistics of the report's clinical sections, each against an independent reference."""

from dataclasses import asdict, replace

import numpy as np
import pandas as pd
import pytest
import scipy
import statsmodels.formula.api as smf
from sklearn import metrics
from statsmodels.genmod.families import Binomial
from statsmodels.stats.multitest import multipletests

from helpers.training_sets import make_ground_truth
from voxstate.core.feature_matrix import FeatureMatrix
from voxstate.evaluation.clinical_utility import (
    DECISION_THRESHOLDS,
    compute_agreement_metrics,
    compute_binary_metrics,
    compute_cross_validated_coverage,
    compute_multiclass_metrics,
    compute_net_benefit,
)
from voxstate.evaluation.effects import (
    EffectRecord,
    add_q_values,
    estimate_effects,
    fit_cluster_robust_regression,
)
from voxstate.evaluation.learning_curve import compute_learning_curve
from voxstate.evaluation.matching import select_matched_rows
from voxstate.evaluation.reliability import compute_icc, compute_retest_reliability
from voxstate.evaluation.subgroups import SubgroupMetric, compare_extreme_subgroups
from voxstate.report.participants import build_characteristics_table


@pytest.fixture
def cohort(rng):
    """90 speakers whose class and measure `y` both depend on age, as a frame and ground truth."""
    frame = pd.DataFrame({"age": rng.normal(60, 10, 90), "sex": rng.choice(["f", "m"], 90)})
    frame["label"] = (frame.age + rng.normal(0, 10, 90) > 60).astype(float)
    frame["y"] = frame.label + 0.1 * frame.age + rng.normal(size=90) * (1 + frame.label)
    ground_truth = make_ground_truth(
        frame.label.to_numpy(), np.arange(90), age=[*frame.age], sex=[*frame.sex]
    )
    return frame, replace(ground_truth, classes=["HC", "PD"])


def test_adjusted_effect_matches_statsmodels(cohort):
    frame, ground_truth = cohort
    (effect,) = estimate_effects(ground_truth, np.arange(90), frame.y.to_numpy())
    ols = smf.ols("y ~ label + age + sex", frame).fit(cov_type="HC3", use_t=True)
    expected = [ols.params["label"], *ols.conf_int().loc["label"], ols.pvalues["label"]]
    assert [effect.value, effect.low, effect.high, effect.p] == pytest.approx(expected)
    assert effect.contrast == "PD - HC"

    duplicated_rows = np.tile(np.arange(90), 2)
    (duplicated_effect,) = estimate_effects(
        ground_truth, duplicated_rows, frame.y.to_numpy()[duplicated_rows]
    )
    assert asdict(duplicated_effect) == pytest.approx(asdict(effect), nan_ok=True)


def test_cluster_robust_error_matches_jackknife(rng):
    x = rng.normal(size=60)
    y = rng.normal(size=60)
    speakers = np.arange(60) // 3
    ((slope, standard_error, degrees_of_freedom),) = fit_cluster_robust_regression(
        y, x[:, None], np.zeros((60, 0)), speakers
    )
    jackknife_slopes = np.array(
        [np.polyfit(x[speakers != omitted], y[speakers != omitted], 1)[0] for omitted in range(20)]
    )
    assert standard_error == pytest.approx(np.linalg.norm(jackknife_slopes - slope))
    assert degrees_of_freedom == 19


def test_q_values_match_statsmodels(rng):
    p_values = rng.random(30) ** 3
    effects = add_q_values(
        [EffectRecord(0, 0, 0, contrast="", sd=1, p=p_value, n_speakers=10) for p_value in p_values]
    )
    expected_significant, expected_q_values = multipletests(p_values, method="fdr_bh")[:2]
    assert [effect.q for effect in effects] == pytest.approx(expected_q_values)
    assert [effect.significant for effect in effects] == list(expected_significant)


def test_effects_control_false_discoveries_with_shuffled_labels(rng):
    measures = np.exp(rng.normal(size=(20, 40)) + rng.normal(size=40))
    rows = np.arange(40)
    false_positive_count = 0
    for _ in range(100):
        labels = rng.permutation(rows < 12).astype(float)
        ground_truth = replace(make_ground_truth(labels, rows), classes=["a", "b"])
        effects = [
            effect for values in measures for effect in estimate_effects(ground_truth, rows, values)
        ]
        false_positive_count += any(effect.significant for effect in add_q_values(effects))
    assert false_positive_count <= 10


def test_icc_matches_shrout_and_fleiss_example():
    ratings = [[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]]
    icc = compute_icc(np.array(ratings, float))
    assert [icc.value, icc.low, icc.high] == pytest.approx([0.29, 0.02, 0.76], abs=5e-3)


def test_retest_reliability_recovers_simulated_error(rng):
    values = np.repeat(rng.normal(0, 2, 3000), 2) + rng.normal(0, 0.5, 6000)
    rows = np.arange(6000)
    ground_truth = make_ground_truth(np.full(6000, np.nan), rows // 2)
    record = compute_retest_reliability(ground_truth, rows, values)
    assert [record.value, record.sem, record.sdc] == pytest.approx([0.941, 0.5, 1.386], rel=0.03)


def test_binary_metrics_and_net_benefit_match_references(rng):
    probabilities = rng.random(300)
    y_true = rng.random(300) < 0.2 + 0.6 * probabilities
    y_pred = probabilities > 0.4
    weights = np.ones((1, 300))
    estimates = compute_binary_metrics(probabilities, y_pred, y_true, weights, None)
    frame = pd.DataFrame({"y": y_true.astype(int), "x": scipy.special.logit(probabilities)})
    offset_fit = smf.glm("y ~ 1", frame, offset=frame.x, family=Binomial()).fit()
    assert {name: estimate.value for name, estimate in estimates.items()} == pytest.approx(
        {
            "brier": metrics.brier_score_loss(y_true, probabilities),
            "intercept": offset_fit.params["Intercept"],
            "slope": smf.logit("y ~ x", frame).fit(disp=0).params["x"],
            "f1": metrics.f1_score(y_true, y_pred),
            "ppv": metrics.precision_score(y_true, y_pred),
            "npv": metrics.precision_score(~y_true, ~y_pred),
        }
    )

    prevalence_weights = np.where(y_true, 0.05 / y_true.sum(), 0.95 / (~y_true).sum())
    expected_ppv = metrics.precision_score(y_true, y_pred, sample_weight=prevalence_weights)
    ppv = compute_binary_metrics(probabilities, y_pred, y_true, weights, 0.05)["ppv"]
    assert ppv.value == pytest.approx(expected_ppv)

    model_benefits, treat_all_benefits = compute_net_benefit(
        probabilities, y_true, y_true.mean(), None
    )
    for threshold, model_benefit, treat_all_benefit in zip(
        DECISION_THRESHOLDS, model_benefits, treat_all_benefits, strict=True
    ):
        gains = np.where(y_true, 1, -threshold / (1 - threshold))
        assert model_benefit == pytest.approx(gains[probabilities >= threshold].sum() / 300)
        assert treat_all_benefit == pytest.approx(gains.mean())


@pytest.mark.parametrize("prevalence", [None, 0.05])
def test_net_benefit_shifts_from_training_prevalence(rng, prevalence):
    y_true = np.arange(400) < 80
    scores = rng.normal(y_true, 1)

    def compute_posterior(prior):
        positive_density = prior * scipy.stats.norm.pdf(scores, 1)
        return positive_density / (positive_density + (1 - prior) * scipy.stats.norm.pdf(scores))

    assumed_prevalence = prevalence or 0.2
    weights = np.where(y_true, assumed_prevalence / 80, (1 - assumed_prevalence) / 320)
    expected = [
        (weights * np.where(y_true, 1, -threshold / (1 - threshold)))
        @ (compute_posterior(assumed_prevalence) >= threshold)
        for threshold in DECISION_THRESHOLDS
    ]
    net_benefits, _ = compute_net_benefit(compute_posterior(0.6), y_true, 0.6, prevalence)
    assert net_benefits == pytest.approx(expected)


def test_multiclass_metrics_match_sklearn(rng):
    probabilities = rng.dirichlet(np.ones(3), 90)
    y_true = rng.integers(3, size=90)
    y_pred = probabilities.argmax(axis=1)
    estimates = compute_multiclass_metrics(probabilities, y_pred, y_true, np.ones((1, 90)))
    expected_brier = metrics.brier_score_loss(y_true, probabilities)
    assert estimates["brier"].value == pytest.approx(expected_brier)
    assert estimates["f1"].value == pytest.approx(metrics.f1_score(y_true, y_pred, average="macro"))


def test_agreement_limits_and_interval_coverage(rng):
    scores = rng.normal(0, 3, 600)
    errors = rng.normal(1, 2, 600)
    weights = np.ones((1, 600))
    estimates = compute_agreement_metrics(scores, scores - errors, weights)
    estimates |= compute_cross_validated_coverage(scores, scores - errors, np.arange(600), weights)
    assert estimates["upper"].value == pytest.approx(errors.mean() + 1.96 * errors.std(ddof=1))
    assert estimates["coverage"].value == pytest.approx(0.9, abs=0.03)


def test_matching_balances_confounds(cohort):
    frame, ground_truth = cohort
    matched = frame.iloc[select_matched_rows(ground_truth, np.arange(90))]
    assert len(matched) > 20
    assert (matched.groupby("sex").label.mean() == 0.5).all()
    assert metrics.roc_auc_score(frame.label, frame.age) > 0.75
    assert metrics.roc_auc_score(matched.label, matched.age) == pytest.approx(0.5, abs=0.07)


def test_subgroup_gap_matches_welch_test(rng):
    samples = {"a": rng.normal(0.6, 1, 30), "b": rng.normal(0, 2, 50)}
    subgroups = {}
    for name, sample in samples.items():
        resampled_means = rng.choice(sample, (20000, len(sample))).mean(axis=1)
        subgroups[name] = SubgroupMetric(np.append(sample.mean(), resampled_means), len(sample))
    expected = scipy.stats.ttest_ind(samples["a"], samples["b"], equal_var=False).pvalue
    assert compare_extreme_subgroups(subgroups).p == pytest.approx(expected, rel=0.1)


@pytest.mark.parametrize("signal", [0, 1])
def test_learning_curve_improves_only_with_signal(rng, signal):
    matrix = rng.normal(size=(400, 100))
    ids = np.arange(400)
    features = replace(FeatureMatrix.from_matrix(ids, matrix, "a"), names=np.full(100, "x"))
    labels = signal * matrix.sum(axis=1) + rng.normal(size=400)
    curve = compute_learning_curve(features, labels, ids, class_count=0, seed=0)
    rmse_change, is_significant = curve.last_gain
    assert (is_significant and rmse_change < -0.1) == bool(signal)


def test_characteristics_table_summarizes_each_class(cohort):
    frame, ground_truth = cohort
    table = {row[0]: row[1:] for row in build_characteristics_table(ground_truth, "group", [])}
    patients = frame[frame.label == 1]
    assert table["People"] == ["90", str(90 - len(patients)), str(len(patients))]
    assert table["age, median (quartiles)"][2].startswith(f"{patients.age.median():.2f} (")
    assert table["sex: f"][2].startswith(f"{sum(patients.sex == 'f')} (")
