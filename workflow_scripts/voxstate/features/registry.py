"""Feature extractors by name: the built-in ones, and those of other installed packages."""

from voxstate.core.plugins import EXTRACTOR_GROUP, Registry
from voxstate.features.base import CLIPS, FITTED, FRAMES, FeatureExtractor

# What a system can list under `vectors`.
_FEATURE_TYPES = {
    "acoustic": "voxstate.features.acoustic.extractor:AcousticExtractor",
    "compare": "voxstate.features.compare:CompareExtractor",
    "conditions": "voxstate.features.conditions:ConditionsExtractor",
    "encoder": "voxstate.features.pretrained.extractor:PretrainedExtractor",
    "ivector": "voxstate.features.gmm.ivector:IVectorFeatureExtractor",
    "kl": "voxstate.features.gmm.supervector:SupervectorExtractor",
    "share": "voxstate.features.dialogue:TalkShareExtractor",
    "turns": "voxstate.features.dialogue:TurnsExtractor",
    "table": "voxstate.features.table:TableExtractor",
    "units": "voxstate.features.units.extractor:UnitsExtractor",
}
# The stages that those are computed from.
_INTERMEDIATE_STAGES = {
    "mfcc": "voxstate.features.gmm.mfcc:MfccExtractor",
    "spectrogram": "voxstate.features.units.spectrogram:SpectrogramExtractor",
    "statistics": "voxstate.features.gmm.statistics:StatisticsExtractor",
    "t_matrix": "voxstate.features.gmm.ivector:TMatrixTrainer",
    "ubm": "voxstate.features.gmm.ubm:UbmTrainer",
    "weights": "voxstate.features.pretrained.extractor:WeightsDownloader",
}


_REGISTRY = Registry(FeatureExtractor, _FEATURE_TYPES, EXTRACTOR_GROUP, "vectors")
_STAGE_REGISTRY = Registry(FeatureExtractor, _INTERMEDIATE_STAGES, EXTRACTOR_GROUP, "vectors")


def get_feature_type_class(name: str) -> type[FeatureExtractor]:
    """Return the extractor that a system lists as `name` under `vectors`, or raise InputError."""
    return _REGISTRY.get_class(name)


def get_extractor_class(name: str) -> type[FeatureExtractor]:
    """Return the extractor `name`, which may be an intermediate stage, or raise InputError."""
    return (_STAGE_REGISTRY if name in _INTERMEDIATE_STAGES else _REGISTRY).get_class(name)


def resolve_extractor_order(feature_types: list[str]) -> list[str]:
    """Return `feature_types` and all the stages that they take as input, each after its inputs."""
    ordered_names: list[str] = []
    for name in feature_types:
        extractor = get_extractor_class(name)
        input_names = [
            extractor.frame_extractor if input_name == FRAMES else input_name
            for input_name in extractor.apply_inputs
            if input_name not in (CLIPS, FITTED)
        ]
        ordered_names += [*resolve_extractor_order(input_names), name]
    return list(dict.fromkeys(ordered_names))
