"""The model card, which is README.md in a saved model's directory."""

import re
from collections.abc import Iterator

from voxstate.evaluation.results import Results, select_records
from voxstate.inference.model import MIXED_INPUTS_MESSAGE, Model
from voxstate.inference.serialization import FORMAT_VERSION
from voxstate.report.formatting import (
    SPLIT_NAMES,
    describe_class_thresholds,
    describe_length_effect,
    format_estimate,
    format_markdown_table,
    format_number,
    get_baseline_verdict,
    get_metric_names,
)
from voxstate.report.limitations import describe_stronger_confounds, describe_subgroup_gaps
from voxstate.report.summary import SMALL_SAMPLE_SPEAKER_COUNT, list_explanatory_confounds


def render_model_card(
    model: Model,
    results: Results,
    recording_count: int,
    speaker_count: int,
    thresholds: dict[str, float],
) -> str:
    """Return the Markdown card of `model`, with its system's metrics from `results`.

    `recording_count` and `speaker_count` are those of the training set. `thresholds` has the keys
    "low" and "high" if the classes were derived from a continuous target, and is otherwise empty.
    """
    list_items = [
        f"Fitted on {recording_count:,} recordings of {speaker_count:,} speakers, "
        "from every split.",
        *_describe_inputs(model, results),
        *_describe_outputs(model),
        *_describe_limitations(model, results, speaker_count, thresholds),
        *_describe_licenses_and_privacy(model),
    ]
    if model.has_mixed_inputs:
        usage = MIXED_INPUTS_MESSAGE
    else:
        argument = "FEATURE_TABLE" if model.feature_pipeline.table_columns else "AUDIO_OR_FOLDER"
        usage = f"    voxstate predict THIS_FOLDER {argument}"
    return "\n".join(
        [
            f"# {model.system}: {_escape_markdown(model.target)} from speech\n",
            f"A voxstate model, format version {FORMAT_VERSION}. A research tool, not a "
            "diagnostic device.\n",
            f"{usage}\n",
            *(f"- {item}" for item in list_items),
            "\n## Results on unseen speakers\n",
            f"From the same recipe fitted without the scored speakers; by {results.level}, with "
            "95% intervals. They hold for people, tasks and microphones like the study's. Its "
            "report shows what confounds could explain them.\n",
            _format_metrics_table(results, model.system),
        ]
    )


def _escape_markdown(text: str) -> str:
    """Collapse the whitespace of user-supplied `text`, and escape link, tag and table syntax."""
    return re.sub(r"([\\`\[\]<>|*&])", r"\\\1", " ".join(text.split()))


def _describe_inputs(model: Model, results: Results) -> Iterator[str]:
    pipeline = model.feature_pipeline
    text = f"Vectors: {', '.join(pipeline.feature_types)}."
    if not pipeline.table_columns:
        text += f" Audio is resampled to {pipeline.sample_rate} Hz."
    yield text
    if "duration" in model.distribution_check.training_ranges:
        min_seconds, max_seconds = model.distribution_check.training_ranges["duration"]
        text = f"Most training recordings were {min_seconds:.1f} to {max_seconds:.1f} s long"
        if pipeline.margin_seconds is not None:
            text += ", once the silence around them was trimmed"
        text += ". Give it the same task, with as much of it in a file."
        if model.system in results.duration_r_squared:
            text += f" {describe_length_effect(results.duration_r_squared[model.system])}"
        yield text
    if model.gated_mixtures:
        yield (
            "It has also learned from synthetic noise, echo and telephone lines. A recording that "
            "sounds so changed gets a note, and a score's interval is then up to "
            f"{model.gated_mixtures[0].interval_scale:.2f} times as wide."
        )


def _describe_outputs(model: Model) -> Iterator[str]:
    if model.intervals:
        narrowest = format_number(min(model.intervals.recording_half_widths))
        widest = format_number(max(model.intervals.recording_half_widths))
        half_width = f"±{narrowest}"
        if widest != narrowest:
            half_width += f" to ±{widest}, depending on the score"
        yield (
            f"A recording's 90% interval is {half_width}, from held-out speakers. "
            "It holds on average, and less often for people at a rare end of the scale."
        )
        if model.scale:
            yield f"Scores and intervals stay from {model.scale[0]:g} to {model.scale[1]:g}."
    else:
        classes = _escape_markdown(", ".join(model.classes))
        yield (
            f"Classes: {classes}. Probabilities assume their shares of "
            "the training speakers. The predicted class has the highest ratio of its probability "
            "to that share, so a rare one need not be the most probable."
        )
    if model.task_pooling:
        tasks = _escape_markdown(", ".join(model.task_pooling.tasks))
        yield (
            f"It gives one score a visit, from the tasks {tasks}. "
            "Give it a manifest with the columns path, speaker and task."
        )


def _describe_limitations(
    model: Model, results: Results, speaker_count: int, thresholds: dict[str, float]
) -> Iterator[str]:
    if results.shared_speakers:
        yield "**Its results are not for new people**: the study's split may share speakers."
    if thresholds:
        yield describe_class_thresholds(_escape_markdown(model.target), **thresholds)
    if (
        results.splits
        and get_baseline_verdict(results, model.system, results.splits[0]) != "better"
    ):
        yield "**It does not clearly beat a blind guess**, which ignores the recording."
    if results.splits:
        yield from _describe_confounds_and_gaps(results, model.system, results.splits[0])
    if speaker_count < SMALL_SAMPLE_SPEAKER_COUNT:
        yield "With so few speakers, its intervals or probabilities are themselves unsure."


def _describe_confounds_and_gaps(results: Results, system: str, split: str) -> Iterator[str]:
    if sentences := describe_stronger_confounds(results, system, split):
        yield f"**A confound beats the voice.** {_escape_markdown(' '.join(sentences))}"
    for confounds in list_explanatory_confounds(results, system, split):
        yield (
            f"**The voice does not clearly add to {_escape_markdown(confounds)}**, which may "
            "explain these results."
        )
    if sentences := describe_subgroup_gaps(results, system, split):
        yield f"**Its errors differ between groups.** {_escape_markdown(' '.join(sentences))}"


def _describe_licenses_and_privacy(model: Model) -> Iterator[str]:
    if encoder := model.feature_pipeline.fitted_states.get("weights"):
        yield (
            f"It contains the encoder {_escape_markdown(encoder.name)}, revision "
            f"{encoder.revision}, whose licence applies. It hears what is said as well as how."
        )
    if "compare" in model.feature_pipeline.feature_types:
        yield "It was made from openSMILE's features, whose licence allows research use only."
    if model.contains_training_vectors:
        yield (
            "**It contains per-recording training vectors**, without ids. A voice can be matched "
            "to them, and labels inferred, so share it only as you would share the data."
        )
    else:
        yield (
            "It contains no per-recording training vectors. It was fitted without differential "
            "privacy, so someone with a recording may still test whether it was used."
        )
    if model.training_digest is None:
        return
    if model.feature_pipeline.feature_types == ["table"]:
        unit = "rows"
        disclosure = "Anyone who has a row's feature values, or can enumerate them,"
    else:
        unit = "recordings"
        disclosure = "Anyone who has a recording"
    yield (
        f"It contains a Bloom filter of its training {unit}, so that `voxstate evaluate` can "
        f"refuse them. **{disclosure} can tell whether it was in the training set**, and so that "
        "its speaker took part. The filter holds no audio, id or label."
    )


def _format_metrics_table(results: Results, system: str) -> str:
    metric_names = get_metric_names(results)
    rows = [
        [
            SPLIT_NAMES[record.split],
            _escape_markdown(metric_names[record.metric]),
            format_estimate(record),
            str(record.n_speakers),
        ]
        for record in select_records(results.metrics, system=system, level=results.level)
        if record.metric in metric_names
    ]
    return format_markdown_table(["Split", "Metric", "Value", "Speakers"], rows)
