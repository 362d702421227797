"""Migrate the JSON tree of a saved model, in place, from each format version to the next.

Each function uses the type names and field keys of its own version.
"""

import math
from collections.abc import Callable
from typing import Any


def _migrate_version_1(model: dict[str, Any]) -> None:
    """Add units, interval levels, and the encoder's pooling settings and decoder."""
    if intervals := model["fields"]["intervals"]:
        fields = intervals["fields"]
        fields["levels"] = [0.0]
        fields["single"] = [fields["single"]]
        fields["joint"] = [[half_width] for half_width in fields["joint"]]
    extraction = model["fields"]["extraction"]["fields"]
    extraction |= {"units": None, "id_column": "id"}
    extraction["pooling"]["items"] |= {"statistics": ["mean", "sd", "change"], "silence": False}
    if extraction["encoder"]:
        extraction["encoder"]["fields"]["decoder"] = None


def _migrate_version_2(model: dict[str, Any]) -> None:
    """Add the kernel predictor's field for ordinal regression."""
    for predictor_group in model["fields"]["families"]:
        for predictor in predictor_group:
            if predictor["type"] == "KernelMachine":
                predictor["fields"]["grades"] = None


def _migrate_version_3(model: dict[str, Any]) -> None:
    """Disable trimming, and add unbounded training ranges for silence, pauses and clipping."""
    model["fields"]["extraction"]["fields"]["margin"] = None
    ranges = model["fields"]["novelty"]["fields"]["usual"]["items"]
    if "duration" in ranges:
        ranges |= {"silence": [0.0, math.inf], "pauses": [0.0, 1.0], "clipping": [0.0, 1.0]}


def _migrate_version_4(model: dict[str, Any]) -> None:
    """Keep Whisper decoding sustained vowels, and let intervals extend below 0."""
    if intervals := model["fields"]["intervals"]:
        intervals["fields"]["never_negative"] = False
    model["fields"]["extraction"]["fields"]["pooling"]["items"]["decode_vowels"] = True


def _migrate_version_5(model: dict[str, Any]) -> None:
    """Move each extractor's settings and fitted state from its own field into a dict by name.

    Version 5 also kept dropouts, and its bandwidth was the maximum frequency of the voice.
    """
    extraction = model["fields"]["extraction"]["fields"]
    window_settings = extraction.pop("windows")
    settings = {
        "mfcc": extraction.pop("mfcc"),
        "encoder": extraction.pop("pooling"),
        "statistics": window_settings,
        "kl": {"items": extraction.pop("kl")["items"] | window_settings["items"]},
    }
    states = {name: extraction.pop(name) for name in ("ubm", "t_matrix", "units")}
    states["weights"] = extraction.pop("encoder")
    extraction["settings"] = {"items": settings}
    extraction["missing_values"] = {"items": {}}
    extraction["fitted"] = {"items": {name: state for name, state in states.items() if state}}
    extraction["close_dropouts"] = False
    ranges = model["fields"]["novelty"]["fields"]["usual"]["items"]
    if "bandwidth" in ranges and ranges["bandwidth"][1] > 4000:
        ranges["bandwidth"][1] = 8000.0


# Up to version 6, a type was stored under its class name. These tables never change.
_TYPE_TAGS_OF_VERSION_7 = {
    "Model": "model",
    "Extraction": "feature_pipeline",
    "Chain": "transform_pipeline",
    "Scaling": "scaling",
    "LengthNorm": "length_norm",
    "Selection": "column_selection",
    "Projection": "projection",
    "Removal": "subspace_removal",
    "Linear": "linear_predictor",
    "KernelMachine": "kernel_predictor",
    "KernelSum": "kernel_sum",
    "Grades": "ordinal_regressor",
    "Polynomial": "polynomial_predictor",
    "Expansion": "kernel_expansion",
    "Network": "network_predictor",
    "Blend": "gated_mixture",
    "Detector": "augmentation_detector",
    "Fusion": "fusion",
    "Calibration": "calibration",
    "Intervals": "prediction_intervals",
    "Novelty": "out_of_distribution_check",
    "TaskPooling": "task_pooling",
    "Units": "unit_inventory",
    "Codebook": "codebook",
    "TotalVariability": "total_variability",
    "Ubm": "ubm",
    "EncoderWeights": "encoder_weights",
    "DecoderWeights": "decoder_weights",
}
_FIELD_KEYS_OF_VERSION_7 = {
    "Model": {
        "extraction": "feature_pipeline",
        "chain": "transform_pipeline",
        "families": "predictor_groups",
        "novelty": "distribution_check",
        "tasks": "task_pooling",
        "task_errors": "task_error_ratios",
        "usual_tasks": "expected_tasks",
    },
    "Extraction": {
        "kinds": "feature_types",
        "rate": "sample_rate",
        "margin": "margin_seconds",
        "close_dropouts": "remove_dropouts",
        "fitted": "fitted_states",
        "columns": "table_columns",
        "reading": "manifest_settings",
    },
    "Chain": {"fill": "fill_values", "stages": "transforms"},
    "KernelMachine": {"centres": "centers", "summed": "kernel_sum", "grades": "ordinal_regressor"},
    "KernelSum": {"shares": "weights"},
    "Grades": {"curves": "coefficients", "levels": "grade_means", "share": "mixing_weight"},
    "Polynomial": {"grades": "ordinal_regressor"},
    "Expansion": {"centre": "center", "summed": "kernel_sum"},
    "Blend": {
        "plain": "clean_predictor",
        "robust": "augmented_predictor",
        "widening": "interval_scale",
    },
    "Detector": {"alarm": "threshold"},
    "Fusion": {"references": "reference_scores"},
    "Calibration": {"centre": "center"},
    "Intervals": {
        "single": "recording_half_widths",
        "counts": "recording_counts",
        "joint": "joint_half_widths",
        "never_negative": "is_nonnegative",
    },
    "Novelty": {"usual": "training_ranges"},
    "TaskPooling": {"kind_of": "task_group_codes", "kinds": "task_groups"},
    "Codebook": {"patterns": "centroids", "spread": "std"},
    "DecoderWeights": {
        "start": "start_token",
        "languages": "language_tokens",
        "task": "task_tokens",
        "end": "end_token",
    },
}


def _rename_types_and_fields(node: Any) -> None:
    """Replace class names with type tags, and rename fields, in `node` and all nodes below it."""
    if isinstance(node, list):
        children = node
    elif isinstance(node, dict):
        if "type" in node:
            new_keys = _FIELD_KEYS_OF_VERSION_7.get(node["type"], {})
            node["fields"] = {new_keys.get(key, key): item for key, item in node["fields"].items()}
            node["type"] = _TYPE_TAGS_OF_VERSION_7[node["type"]]
        children = list((node["fields"] if "type" in node else node.get("items", {})).values())
    else:
        return
    for child in children:
        _rename_types_and_fields(child)


def _migrate_version_6(model: dict[str, Any]) -> None:
    """Version 6 had no type tags, trimmed by level, and split from 1.5 times the usual duration."""
    _rename_types_and_fields(model)
    fields = model["fields"]
    fields["feature_pipeline"]["fields"]["trim_by_level"] = True
    fields["distribution_check"]["fields"]["unseen_speech_types"] = []
    if chunk_seconds := fields.pop("piece_seconds", None):
        ranges = fields["distribution_check"]["fields"]["training_ranges"]["items"]
        rule = {"max_seconds": 1.5 * ranges["duration"][1], "chunk_seconds": chunk_seconds}
        fields["chunking_rule"] = {"type": "chunking_rule", "fields": rule}


MIGRATIONS: dict[int, Callable[[dict[str, Any]], None]] = {
    1: _migrate_version_1,
    2: _migrate_version_2,
    3: _migrate_version_3,
    4: _migrate_version_4,
    5: _migrate_version_5,
    6: _migrate_version_6,
}
