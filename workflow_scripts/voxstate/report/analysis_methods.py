"""Methods paragraphs for TRIPOD+AI: quality checks (7), measures (12d, 12e) and numbers (21)."""

from voxstate.config.schema import Settings
from voxstate.data.folds import Fold, assign_validation_folds
from voxstate.data.label_scale import get_label_scale
from voxstate.data.labels import Labels
from voxstate.data.segments import Segment
from voxstate.data.study import Study
from voxstate.report.formatting import SPLIT_NAMES


def describe_quality_checks(settings: Settings, study: Study) -> str:
    """Describe the checks of the input of `study` under `settings`."""
    sentences = [
        "Labels and confounds were checked for undeclared missing-value codes and for text among "
        "numbers."
    ]
    if scale := get_label_scale(settings):
        text = f"Labels had to lie from {scale[0]:g} to {scale[1]:g}"
        if not study.labels.classes:
            text += ", and scores and intervals were clipped to that range"
        sentences.append(f"{text}.")
    if study.manifest.has_audio:
        sentences.append(
            "Each recording was checked for decoding errors, for the absence of speech, and for "
            "being a copy of another."
        )
    else:
        sentences.append("The rows of the feature table were checked for copies.")
    if settings.bad_audio == "skip":
        sentences.append("Unusable recordings were left out, and are listed under Participants.")
    sentences.append("No check or pre-processing step depended on a person's demographic group.")
    return " ".join(sentences)


def describe_performance_measures(settings: Settings, study: Study) -> str:
    """Describe the metrics and plots of the report on `study`, and its tests of heterogeneity."""
    classes = study.labels.classes
    if not classes:
        text = (
            "Discrimination was measured by Spearman's and Pearson's correlations, accuracy by "
            "RMSE, MAE and CCC, and agreement by a Bland-Altman plot and the coverage of 90% "
            "prediction intervals."
        )
    else:
        text = (
            "Discrimination was measured by the AUC, ROC curves and each class's recall, and "
            "calibration by a plot and the Brier score."
        )
    if len(classes) == 2:
        text += " The calibration intercept and slope are from logistic regressions on the logit."
    if study.labels.has_positive:
        text += (
            " Clinical utility was measured by predictive values and a decision curve, for which "
            "probabilities were shifted from the training prevalence by Bayes' rule."
        )
    fold_column = settings.evaluation.fold_column
    columns = list(dict.fromkeys(filter(None, [*study.confounds, fold_column])))
    if not columns:
        return f"{text} Heterogeneity across sites or groups was not examined."
    metrics = "The AUC and each class's recall" if classes else "The RMSE and the mean error"
    return (
        f"{text} {metrics} were compared between the groups of {', '.join(columns)} by Welch's "
        "test, with a Bonferroni correction for all pairs of groups, columns and metrics. "
        "Heterogeneity of the model's parameters was not examined."
    )


def describe_analysis_sizes(settings: Settings, study: Study) -> str:
    """Describe how many people of each class were fitted on, tuned on and scored in `study`."""
    sentences = []
    for split, split_name in SPLIT_NAMES.items():
        if folds := [fold for fold in study.folds if fold.split == split]:
            subject = f"each of the {len(folds)} models" if len(folds) > 1 else "the model"
            sentences.append(
                f"For {split_name}, {subject} was {_describe_training(folds, study, settings)}, "
                f"and scored {describe_people([fold.test for fold in folds], study.labels)}."
            )
    sentences.append(
        f"A saved model was {_describe_training([study.final_fold], study, settings)}."
    )
    if study.manifest.has_audio and settings.bad_audio == "skip":
        sentences.append("These numbers include people whose recordings were left out as unusable.")
    return " ".join(sentences)


def _describe_training(folds: list[Fold], study: Study, settings: Settings) -> str:
    labels = study.labels
    training_sets = [
        [segment for segment in fold.train if segment.id in labels.values] for fold in folds
    ]
    validation_sets = []
    for segments in training_sets:
        inner_folds = assign_validation_folds(segments, labels, settings.seed)
        validation_sets.append(
            [segment for segment, index in zip(segments, inner_folds, strict=True) if index >= 0]
        )
    return (
        f"fitted on {describe_people(training_sets, labels)}, with tuning and calibration on "
        f"held-out predictions for {describe_people(validation_sets, labels)} among them"
    )


def describe_people(segment_sets: list[list[Segment]], labels: Labels) -> str:
    """Describe the range, over `segment_sets`, of the speakers with `labels`, and of each class."""

    def format_count_range(class_index: int | None) -> str:
        counts = [
            len(
                {
                    segment.speaker
                    for segment in segments
                    if segment.id in labels.values
                    and class_index in (None, labels.values[segment.id])
                }
            )
            for segments in segment_sets
        ]
        return " to ".join(f"{count:,}" for count in sorted({min(counts), max(counts)}))

    text = f"{format_count_range(None)} people"
    class_counts = [
        f"{format_count_range(index)} '{name}'" for index, name in enumerate(labels.classes)
    ]
    return f"{text} ({', '.join(class_counts)})" if class_counts else text
