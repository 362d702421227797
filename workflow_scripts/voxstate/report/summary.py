"""The report's summary: headline, performance against the baseline, confounds and warnings."""

from dataclasses import dataclass
from typing import Literal

from voxstate.evaluation.bootstrap import (
    MIN_CLASS_SPEAKERS_FOR_TEST,
    MIN_SPEAKERS_FOR_TEST,
    Estimate,
)
from voxstate.evaluation.confounds import (
    BACKGROUND_CONFOUND,
    MIN_BACKGROUND_FRACTION,
)
from voxstate.evaluation.metrics import CHANCE_LEVELS, RECALL_PREFIX
from voxstate.evaluation.results import ConfoundRecord, Results, find_record, select_records
from voxstate.report.formatting import (
    METRIC_NAMES,
    format_estimate,
    format_number,
    get_baseline_verdict,
    get_metric_row,
    join_with_and,
)
from voxstate.report.limitations import (
    describe_probability_offset,
    describe_score_offset,
    describe_subgroup_gaps,
)

SMALL_SAMPLE_SPEAKER_COUNT = 30
# The background spectrum explains a result if it achieves this fraction of the system's gain over
# chance.
MIN_BACKGROUND_GAIN_FRACTION = 0.8

type Tone = Literal["good", "doubtful", "none"]


@dataclass(frozen=True)
class ReportSummary:
    """The text of the report's first section."""

    headline: str
    tone: Tone  # the section's CSS class
    performance: list[str]  # the sentences of one paragraph
    confounds: list[str]  # list items
    warnings: list[str]  # list items


def build_summary(
    results: Results, target: str, logit_offset: Estimate | None = None
) -> ReportSummary:
    """Summarize the headline system of `results` on its headline split, for the label `target`.

    `logit_offset` is from `ClinicalMetrics.estimate_logit_offset`.
    """
    system = results.systems[0]
    split = results.splits[0]
    confound_lines, explanatory_confounds = _describe_confounds(results, system, split)
    headline, tone = _build_headline(results, system, split, target, explanatory_confounds)
    if results.classes:
        offset = describe_probability_offset(logit_offset, results.classes[-1])
    else:
        offset = describe_score_offset(results, system, split)
    if offset:
        if tone == "none" and not results.shared_speakers and _has_lower_error_sd(results, split):
            headline = (
                f"The voice follows differences in {target} between new speakers, but an offset "
                "cancels its gain over a blind guess."
            )
            tone = "doubtful"
        headline += f" {offset}"
        tone = "doubtful" if tone == "good" else tone
    return ReportSummary(
        headline=headline,
        tone=tone,
        performance=_describe_performance(results, system, split),
        confounds=confound_lines,
        warnings=_collect_warnings(results, system, split),
    )


def _has_lower_error_sd(results: Results, split: str) -> bool:
    """Return whether the headline system beats the baseline on `split`, apart from an offset."""
    differences = select_records(
        results.comparisons,
        system=results.systems[0],
        against=results.systems[-1],
        split=split,
        metric="error_sd",
    )
    return any(difference.high < 0 for difference in differences)


def list_explanatory_confounds(results: Results, system: str, split: str) -> list[str]:
    """Return the confound sets that predict `split`, and to which `system` does not clearly add."""
    return _describe_confounds(results, system, split)[1]


def _build_headline(
    results: Results, system: str, split: str, target: str, explanatory_confounds: list[str]
) -> tuple[str, Tone]:
    significant_systems = [
        name
        for name in results.systems[:-1]
        if get_baseline_verdict(results, name, split) == "better"
    ]
    population = "" if results.shared_speakers else " in new speakers"
    headline = f"The voice predicts {target}{population} better than a blind guess"
    tone: Tone = "good"
    if not significant_systems:
        headline = f"There is no clear sign that the voice predicts {target}{population}"
        tone = "none"
    elif system not in significant_systems:
        headline += f" with '{significant_systems[0]}', but not clearly with '{system}'"
        tone = "doubtful"
    elif _is_explained_by_background(results, system, split):
        headline = (
            "The silence in the recordings explains the result: with no voice, it predicts "
            f"{target} about as well"
        )
        tone = "doubtful"
    elif explanatory_confounds:
        headline += f", but there is no clear sign that it adds to {explanatory_confounds[0]}"
        tone = "doubtful"
    if results.shared_speakers:
        headline += (
            ". The figure is not for new people: this split may have the same ones on both sides"
        )
        tone = "doubtful"
    return f"{headline}.", tone


def _is_explained_by_background(results: Results, system: str, split: str) -> bool:
    records = select_records(
        results.confounds, split=split, confound=BACKGROUND_CONFOUND, declared=False
    )
    if not select_records(records, kind="over baseline", verdict="better"):
        return False
    metric = results.headline_metric
    background_gain = (
        find_record(records, kind="alone", metric=metric).value - CHANCE_LEVELS[metric]
    )
    system_gain = get_metric_row(results, system, split, metric).value - CHANCE_LEVELS[metric]
    return bool(background_gain >= MIN_BACKGROUND_GAIN_FRACTION * system_gain)


def _describe_performance(results: Results, system: str, split: str) -> list[str]:
    if results.classes:
        sentences = _describe_classification(results, system, split)
    else:
        sentences = _describe_regression(results, system, split)
    headline_record = get_metric_row(results, system, split, results.headline_metric)
    if split == "cv" and headline_record.value < CHANCE_LEVELS[results.headline_metric]:
        # Directly after the sentence that states the headline metric.
        sentences.insert(
            1 if results.classes else 2,
            "That is no reversed relation. Without a signal, cross-validation comes out a little "
            "below chance, as leaving out high labels lowers the mean of the rest.",
        )
    return [
        *sentences,
        _describe_baseline_test(results, system, split),
        *_describe_longitudinal_results(results, system, split),
    ]


def _describe_test_set(results: Results, system: str, split: str) -> str:
    protocols = {"cv": "by cross-validation", "external": "another cohort"}
    protocol = protocols.get(split, f"the {split} set")
    qualifier = "" if results.shared_speakers else " that it had never heard"
    speaker_count = get_metric_row(results, system, split, results.headline_metric).n_speakers
    return f"On {speaker_count} speakers{qualifier} ({protocol})"


def _describe_classification(results: Results, system: str, split: str) -> list[str]:
    auc = format_estimate(get_metric_row(results, system, split, "auc"), "95% interval ")
    sentences = [
        f"{_describe_test_set(results, system, split)}, '{system}' has an AUC of {auc}, where 0.5 "
        "is chance and 1 is perfect."
    ]
    if len(results.classes) == 2:
        negative_class, positive_class = results.classes
        negative_recall, positive_recall = (
            get_metric_row(results, system, split, RECALL_PREFIX + name).value
            for name in results.classes
        )
        sentences.append(
            f"It recognises {positive_recall:.0%} of the '{positive_class}' {results.level}s and "
            f"{negative_recall:.0%} of the '{negative_class}' ones."
        )
    sentences.append("A blind guess ignores the recording, and gives the commonest class.")
    return sentences


def _describe_regression(results: Results, system: str, split: str) -> list[str]:
    rmse = format_estimate(get_metric_row(results, system, split, "rmse"), "95% interval ")
    baseline_rmse = format_number(get_metric_row(results, results.systems[-1], split, "rmse").value)
    spearman = format_estimate(get_metric_row(results, system, split, "spearman"))
    return [
        f"{_describe_test_set(results, system, split)}, '{system}' has a typical error (RMSE) of "
        f"{rmse}. A blind guess, the training speakers' mean, has {baseline_rmse}.",
        f"Its rank correlation (Spearman) is {spearman}, where 0 is no relation and 1 is perfect.",
    ]


def _describe_baseline_test(results: Results, system: str, split: str) -> str:
    match get_baseline_verdict(results, system, split):
        case "better":
            return "The gain over a blind guess is too large to be put down to chance."
        case "worse":
            return f"'{system}' does worse than a blind guess, by more than chance would explain."
        case "not shown":
            text = "The difference from a blind guess could be chance"
            if not results.classes:
                text += ", or a constant offset"
            if split == "cv":
                text += (
                    ". The test allows for folds that share training data, as the intervals do not"
                )
            return f"{text}."
        case _:  # `system` is the baseline.
            return ""


def _describe_longitudinal_results(results: Results, system: str, split: str) -> list[str]:
    correlations = select_records(
        results.metrics, system=system, split=split, metric="within_speaker"
    )
    sentences = [
        "Within a speaker, changes in its score follow those in the label with a correlation of "
        f"{format_estimate(record)}."
        for record in correlations
    ]
    records = select_records(results.longitudinal, system=system, split=split)
    if verdicts := {record.verdict for record in records if record.verdict}:
        verb = "follows" if verdicts == {"better"} else "does not clearly follow"
        baselines = "both 'no change' and elapsed time alone"
        if not select_records(records, against="elapsed time"):
            baselines = (
                "'no change'. The visits' times are unknown, so elapsed time is not ruled out"
            )
        sentences.append(
            f"The change in its score since a first visit {verb} the change in the label better "
            f"than {baselines}."
        )
    return sentences


def _describe_confounds(results: Results, system: str, split: str) -> tuple[list[str], list[str]]:
    """Return the summary's lines on confounds, and the names of the explanatory confound sets.

    The sets are the declared confounds and the recording conditions. A set is explanatory if one
    of its models beats the baseline, and `system` adds nothing significant to the set.
    """
    lines = []
    explanatory_sets = []
    for is_declared in (True, False):
        records = select_records(results.confounds, split=split, declared=is_declared)
        confound_only = select_records(records, kind="alone", metric=results.headline_metric)
        if not confound_only:
            continue
        significant_tests = select_records(
            records, kind="over baseline", metric=results.tested_metric, verdict="better"
        )
        predictive_confounds = [record.confound for record in significant_tests]
        line = _describe_confound_models(confound_only, predictive_confounds, is_declared)
        # With several confounds, the last record is their joint model.
        joint_confound = confound_only[-1].confound
        if system_records := select_records(records, confound=joint_confound, system=system):
            set_name = _join_confound_names(confound_only) if is_declared else joint_confound
            combined = find_record(
                system_records, kind="with voice", metric=results.headline_metric
            )
            test = find_record(system_records, kind="voice adds", metric=results.tested_metric)
            is_significant = test.verdict == "better"
            verb = "adds" if is_significant else "does not clearly add"
            line += f" With the voice added: {format_estimate(combined)}."
            line += f" The voice {verb} to {set_name}."
            if test.complete_speakers is not None:
                line += (
                    f" That rests on the {test.complete_speakers} speaker(s) with no gaps there."
                )
            if predictive_confounds and not is_significant:
                explanatory_sets.append(set_name)
        lines.append(line)
    if results.background_fraction is not None:
        lines.append(_describe_background_confound(results.background_fraction))
    if not select_records(results.confounds, split=split, declared=True):
        lines.append(
            "No confounds were declared. Name any that could explain the target, such as age or "
            "sex, under `confounds`."
        )
    return lines, explanatory_sets


def _exclude_joint_model(confound_only: list[ConfoundRecord]) -> list[ConfoundRecord]:
    return confound_only[:-1] or confound_only


def _join_confound_names(confound_only: list[ConfoundRecord]) -> str:
    return join_with_and([record.confound for record in _exclude_joint_model(confound_only)])


def _describe_confound_models(
    confound_only: list[ConfoundRecord], predictive_confounds: list[str], is_declared: bool
) -> str:
    """Describe the models of one confound set that use no speech features.

    Of the recording conditions, only the background and `predictive_confounds` are listed singly.
    """
    clauses = [
        _describe_confound_metric(f"{record.confound} alone", record)
        for record in _exclude_joint_model(confound_only)
        if is_declared
        or len(confound_only) == 1
        or record.confound in (*predictive_confounds, BACKGROUND_CONFOUND)
    ]
    if len(confound_only) > 1:
        name = "together they" if is_declared else f"{_join_confound_names(confound_only)} together"
        clauses.append(_describe_confound_metric(name, confound_only[-1], is_plural=True))
    return f"Without the voice, {'; '.join(clauses)}."


def _describe_confound_metric(name: str, record: ConfoundRecord, is_plural: bool = False) -> str:
    if record.value == record.high == CHANCE_LEVELS[record.metric]:
        return f"{name} {'do' if is_plural else 'does'} no better than chance"
    verb = "reach" if is_plural else "reaches"
    return f"{name} {verb} {METRIC_NAMES[record.metric]} {format_estimate(record)}"


def _describe_background_confound(background_fraction: float) -> str:
    if background_fraction >= MIN_BACKGROUND_FRACTION:
        return (
            "The silence is the spectrum of each recording's quietest 5%. It tells of the room and "
            "the microphone, not of the speaker."
        )
    return (
        f"The sound of the room was not tested: {1 - background_fraction:.0%} of the "
        "recordings have no silence to take it from."
    )


def _collect_warnings(results: Results, system: str, split: str) -> list[str]:
    record = get_metric_row(results, system, split, results.headline_metric)
    warnings = [
        f"'{name}' predicts nearly the same for everyone."
        for name in results.systems[:-1]
        if results.is_nearly_constant(name, split)
    ]
    warnings += describe_subgroup_gaps(results, system, split)
    if split in results.untestable_splits:
        minimum = (
            f"{MIN_CLASS_SPEAKERS_FOR_TEST} of each class"
            if results.classes
            else MIN_SPEAKERS_FOR_TEST
        )
        warnings.append(f"Too few speakers were scored to show any difference: it takes {minimum}.")
    elif record.n_speakers < SMALL_SAMPLE_SPEAKER_COUNT:
        warnings.append(
            f"With only {record.n_speakers} scored speakers, the intervals themselves are rough."
        )
    if record.transductive:
        warnings.append(
            f"'{system}' is transductive: its result for one recording depends on the others "
            "scored with it, so these figures do not hold for a single new recording."
        )
    return warnings
