"""The methods text, references and figure list, which depend only on settings and manifest."""

from collections.abc import Callable

from voxstate.config.loading import BASELINE_SYSTEM
from voxstate.config.schema import Settings, System
from voxstate.data.study import Study
from voxstate.features.registry import get_extractor_class
from voxstate.models.ordinal import MAX_THRESHOLD_COUNT
from voxstate.models.registry import get_estimator_class
from voxstate.report.analysis_methods import (
    describe_analysis_sizes,
    describe_performance_measures,
    describe_quality_checks,
)
from voxstate.report.formatting import describe_class_thresholds, join_with_and
from voxstate.report.metadata import ReportMetadata

POOLING_DESCRIPTIONS = {
    "clusters": "speaker clusters found in the audio (i-vectors, speaker LDA, Ward's linkage)",
    "kmeans": "K-means clusters on greedily chosen features, given the number of speakers",
    "speakers": "the true speakers",
}
_GAUSSIAN_PROCESS_CITATION = (
    "Rasmussen and Williams. Gaussian Processes for Machine Learning. MIT Press, 2006."
)
# By feature type or estimator name.
CITATIONS = {
    "acoustic": "Boersma. Accurate short-term analysis of the fundamental frequency and the "
    "harmonics-to-noise ratio of a sampled sound. IFA Proceedings 17, 1993.",
    "kl": "Campbell, Sturim and Reynolds. Support vector machines using GMM supervectors for "
    "speaker verification. IEEE Signal Processing Letters 13(5), 2006.",
    "ivector": "Dehak et al. Front-end factor analysis for speaker verification. IEEE Transactions "
    "on Audio, Speech, and Language Processing 19(4), 2011.",
    "compare": "Eyben, Wöllmer and Schuller. openSMILE. ACM Multimedia, 2010.",
    "multikernel": _GAUSSIAN_PROCESS_CITATION,
    "gpr": _GAUSSIAN_PROCESS_CITATION,
}
BOOTSTRAP_CITATION = (
    "Efron and Tibshirani. An Introduction to the Bootstrap. Chapman and Hall, 1993."
)


def build_report_metadata(
    settings: Settings,
    study: Study,
    methods: list[str],
    references: list[str],
    library_versions: dict[str, str],
    figure_names: list[str],
) -> ReportMetadata:
    """Return the metadata of the report on `study`.

    The target, resample count, seed and prevalence come from `settings`. `methods`, `references`,
    `library_versions` and `figure_names` are stored unchanged.
    """
    return ReportMetadata(
        target=settings.target,
        methods=methods,
        references=references,
        library_versions=library_versions,
        figure_names=figure_names,
        resample_count=settings.evaluation.resamples,
        seed=settings.seed,
        prevalence=settings.evaluation.prevalence,
    )


def select_figure_names(study: Study, feature_types: list[str]) -> list[str]:
    """Return the figures of the report on `study`, whose headline system has `feature_types`."""
    has_named_features = any(get_extractor_class(name).has_named_features for name in feature_types)
    is_applicable = {
        "confounds": bool(study.confounds) or study.manifest.has_audio,
        "features": has_named_features,
        "learning": has_named_features,
        "tasks": "task" in study.manifest.roles,
        "courses": study.manifest.has_visits,
    }
    optional_names = [name for name in is_applicable if is_applicable[name]]
    return ["systems", "fit", "usefulness", "speakers", "map", *optional_names]


def collect_references(
    systems: dict[str, System], get_feature_types: Callable[[System], list[str]]
) -> list[str]:
    """Return the citations for the estimators and features of `systems`, and for the bootstrap.

    `get_feature_types` returns the feature types of a system.
    """
    method_names: set[str] = set()
    for system in systems.values():
        method_names.update(get_feature_types(system), system.models)
    citations = [citation for name, citation in CITATIONS.items() if name in method_names]
    return [*dict.fromkeys(citations), BOOTSTRAP_CITATION]


def describe_study(
    settings: Settings,
    systems: dict[str, System],
    study: Study,
    get_feature_types: Callable[[System], list[str]],
) -> list[str]:
    """Return the paragraphs of the methods section.

    The first describes the data of `study` and the protocol in `settings`. Each of `systems` except
    the baseline has one too. `get_feature_types` returns a system's feature types.
    """
    sentences = [
        *_describe_data(settings, study),
        _describe_splits(settings, study),
        *_describe_statistics(settings, study, len(systems)),
        "A feature that was undefined for a recording got the fit set's mean.",
    ]
    system_paragraphs = [
        _describe_system(name, system, get_feature_types(system), study)
        for name, system in systems.items()
        if name != BASELINE_SYSTEM
    ]
    return [
        " ".join(sentences),
        describe_quality_checks(settings, study),
        *system_paragraphs,
        describe_performance_measures(settings, study),
        describe_analysis_sizes(settings, study),
    ]


def describe_cohort(
    settings: Settings, study: Study, system: str, target: str, has_training_digest: bool
) -> list[str]:
    """Return the methods paragraphs of `voxstate evaluate`.

    `system`, `target` and `has_training_digest` are the saved model's; `settings` and `study` are
    the cohort's.
    """
    if has_training_digest:
        overlap = "The model's digest of its training data showed no overlap with this cohort."
    else:
        overlap = "The model has no digest of its training data, so an overlap was not ruled out."
    return [
        f"A saved model of {target} (the system '{system}') scored {_describe_size(study)}, as "
        "'voxstate predict' does. Nothing in it was refitted or recalibrated, and the "
        "blind guess is that of its own training speakers. Intervals are 95% percentile intervals "
        f"from {settings.evaluation.resamples:,} resamples of the speakers. The confounds' models, "
        f"and their combination with the voice, were cross-validated within this cohort. {overlap} "
        "A model stores no ids, so it was not checked that these speakers are new to it.",
        describe_quality_checks(settings, study),
        describe_performance_measures(settings, study),
    ]


def _describe_size(study: Study) -> str:
    speaker_count = len({recording.speaker for recording in study.recordings})
    return f"{len(study.recordings):,} recordings of {speaker_count:,} speakers"


def _describe_data(settings: Settings, study: Study) -> list[str]:
    sentences = [f"The study lists {_describe_size(study)}."]
    if thresholds := settings.thresholds:
        sentences.append(
            describe_class_thresholds(settings.target, thresholds.low, thresholds.high)
        )
    if study.manifest.has_audio:
        sentences.append(f"Audio was resampled to {settings.rate / 1000:g} kHz.")
    if "turns" in study.manifest.roles:
        sentences.append(
            "Of an interview, the participant's turns were joined, with their own pauses and "
            "without overlapping speech."
        )
    return sentences


def _describe_splits(settings: Settings, study: Study) -> str:
    splits = [fold.split for fold in study.folds]
    folds = settings.evaluation.folds  # a count, or the column of leave-one-group-out
    if isinstance(folds, str):
        return f"Systems were scored by leaving out each {folds} in turn ({len(splits)} in all)."
    if "cv" in splits:
        text = (
            f"Systems were scored by {folds}-fold cross-validation, stratified and grouped by "
            "speaker"
        )
        repeat_count = splits.count("cv") // folds
        if repeat_count > 1:
            text += f", repeated {repeat_count} times with the predictions averaged"
        return f"{text}."
    clauses = []
    if "dev" in splits:
        clauses.append("on train to score dev")
    if "test" in splits:
        training_splits = "train and dev" if "dev" in splits else "train"
        clauses.append(f"on {training_splits} to score test")
    return f"Systems were fitted {join_with_and(clauses)}."


def _describe_statistics(settings: Settings, study: Study, system_count: int) -> list[str]:
    """Describe the speaker separation, intervals and tests. `system_count` counts the baseline."""
    if settings.evaluation.shared_speakers:
        separation = "The given split was kept although it may share speakers"
    else:
        separation = "No speaker was both fitted and scored"
    tested_metric = "AUC" if study.labels.classes else "RMSE"
    tests = f"Differences were tested on the same resamples, by {tested_metric}"
    if system_count > 2:
        tests += ", with a Bonferroni correction for the number of systems"
    if any(fold.split == "cv" for fold in study.folds):
        tests += ", with a doubled variance, since folds share their training data"
    sentences = [
        f"{separation}, and every choice was made on held-out speakers of the fit set.",
        f"Intervals are 95% percentile intervals from {settings.evaluation.resamples:,} resamples "
        "of the speakers.",
        f"{tests}.",
    ]
    if study.labels.classes:
        sentences.append(
            "Classes were not resampled. Probabilities were calibrated on held-out speakers, and "
            "the predicted class had the highest ratio of its probability to its share of the "
            "training speakers."
        )
    else:
        sentences.append(
            "A gain over a blind guess or the confounds also had to hold for the s.d. of the "
            "errors."
        )
    return sentences


def _describe_transforms(system: System) -> str:
    descriptions = {
        "standardize": "standardisation",
        "balance": "equal weighting of the feature families",
        "drop_length": "removal of the features that grow with a recording's length (from 100 "
        "training speakers on, unless they clearly helped in cross-validation among those)",
        "minmax": "scaling to [0, 1]",
        "length_norm": "length normalisation",
        "select": f"selection of {' or '.join(map(str, system.select.counts))} features "
        "by correlation",
        "lda": f"LDA by {system.lda.by} to {system.lda.dimensions} dimensions",
        "wccn": f"WCCN by {system.wccn.by}",
        "nap": f"NAP of {system.nap.dimensions} dimensions",
    }
    return join_with_and([descriptions[name] for name in system.transforms])


def _describe_system(name: str, system: System, feature_types: list[str], study: Study) -> str:
    extractors = [get_extractor_class(feature_type) for feature_type in feature_types]
    estimators = [get_estimator_class(model) for model in system.models]
    features_text = join_with_and([extractor.describe_method(system) for extractor in extractors])
    models_text = join_with_and([estimator.describe_method(system) for estimator in estimators])
    text = f"The system '{name}' used {features_text}"
    if system.windows.seconds and any(extractor.has_windows for extractor in extractors):
        text += f", in windows of {system.windows.seconds:g} s every {system.windows.hop:g} s"
    if system.transforms:
        text += f", after {_describe_transforms(system)}"
    text += f". It fitted {models_text}."
    if "multikernel" in system.models and not study.labels.classes:
        text += (
            " The weighted process also estimated whether the label lies above each of up to "
            f"{MAX_THRESHOLD_COUNT} cuts. Logistic curves, fitted on held-out speakers, made these "
            "an expected label, which was blended with the plain estimate."
        )
    if system.trim.margin is not None and set(feature_types) - {"table", "conditions"}:
        text += (
            " Speech was located by Silero VAD, refined by level and pitch. Silence around it was "
            f"cut to at most {system.trim.margin:g} s a side, and to none around a held vowel."
        )
    if system.copies.each and "table" not in feature_types:
        text += (
            f" Up to {system.copies.each} synthetic copies of each recording, with noise, echo or "
            "a telephone line, stayed in their speaker's fold. One model was fitted with them and "
            "one without, and a linear detector of the copies weighed the two."
        )
    if system.by_task and study.has_visit_level_labels:
        text += (
            " Features were standardised within each task. A visit's score combined, for each kind "
            "of task, the mean of its recordings' scores, each centred on its task's mean."
        )
    if system.fusion != "average":
        text += " The models' scores were fused by Borda count."
    if system.pooling != "none":
        text += f" Scores were averaged over {POOLING_DESCRIPTIONS[system.pooling]}."
    if system.transductive_steps:
        text += f" It is transductive: it {join_with_and(system.transductive_steps)}."
    return text
