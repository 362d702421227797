"""The type and range of every setting. The defaults, with their meanings, are in config.yaml."""

import codecs
import re
from typing import Annotated, Any, Literal, Self, TypeAliasType, get_args

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    StrictBool,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)

from voxstate.config.identity import compute_study_identity
from voxstate.core.errors import format_suggestion
from voxstate.io.reading import TableOptions, expand_path_patterns

STUDY_LEVEL_FIELDS = ("seed", "device")  # fields of System that an entry of `systems` cannot set
_EXPONENT_PATTERN = re.compile(r"[+-]?\d+\.?\d*[eE][+-]?\d+")


def wrap_in_list(value: Any) -> list[Any]:
    """Return `value` if it is a list, and else a list of that one item."""
    return value if isinstance(value, list) else [value]


OneOrMany = BeforeValidator(wrap_in_list)
NotEmpty = Field(min_length=1)

type StringList = Annotated[list[str], OneOrMany]
type Grouping = Literal["class", "speaker", "file"]
type Transform = Literal[
    "drop_length", "standardize", "balance", "minmax", "length_norm", "select", "lda", "wccn", "nap"
]


class ConfigSection(BaseModel):
    """The base class of all sections: immutable, and strict about keys."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def reject_unknown_keys(cls, values: Any) -> Any:
        """Raise ValueError, suggesting the nearest field, if `values` has an unknown key."""
        if isinstance(values, dict):
            messages = [
                f"unknown setting '{key}'. {format_suggestion(str(key), cls.model_fields)}"
                for key in values
                if key not in cls.model_fields
            ]
            if messages:
                raise ValueError(" Also: ".join(messages))
        return values

    @field_validator("*", mode="before")
    @classmethod
    def parse_exponent_notation(cls, value: Any, field: ValidationInfo) -> Any:
        """Convert a `value` such as 2e6, a string in YAML 1.1, unless `field` accepts strings."""
        annotation = cls.model_fields[str(field.field_name)].annotation
        return value if _contains_str_type(annotation) else _convert_exponent_strings(value)


def _contains_str_type(annotation: Any) -> bool:
    if isinstance(annotation, TypeAliasType):
        return _contains_str_type(annotation.__value__)
    return annotation is str or any(map(_contains_str_type, get_args(annotation)))


def _convert_exponent_strings(value: Any) -> Any:
    if isinstance(value, list):
        return [_convert_exponent_strings(item) for item in value]
    return float(value) if isinstance(value, str) and _EXPONENT_PATTERN.fullmatch(value) else value


class Trim(ConfigSection):
    """Removal of leading and trailing silence."""

    margin: float | None = Field(ge=0, le=60)


class AugmentationSettings(ConfigSection):
    """The section `copies`: the limits of data augmentation."""

    each: int = Field(ge=0, le=3)
    recordings: PositiveInt
    hours: float = Field(gt=0)


class Mfcc(ConfigSection):
    """MFCC extraction."""

    cepstra: PositiveInt
    filters: PositiveInt
    frame_ms: float = Field(ge=5, le=100)
    hop_ms: float = Field(ge=1, le=100)
    remove_mean: bool


class Ubm(ConfigSection):
    """The universal background model."""

    components: PositiveInt
    iterations: PositiveInt
    max_frames: PositiveInt
    frames_per_component: PositiveInt | None


class Windows(ConfigSection):
    """Sliding windows, which give several vectors per recording."""

    seconds: PositiveFloat | None
    hop: float = Field(ge=0.1)


class Ivector(ConfigSection):
    """The i-vector extractor."""

    rank: PositiveInt
    iterations: PositiveInt
    max_segments: PositiveInt


class Kl(ConfigSection):
    """KL-normalized GMM supervectors."""

    relevance: PositiveFloat
    iterations: PositiveInt
    occupancy: bool


class Units(ConfigSection):
    """Speech units learned from spectrograms."""

    count: int = Field(ge=2, le=2048)
    min_minutes: NonNegativeFloat
    max_frames: int = Field(ge=1000)


class Encoder(ConfigSection):
    """The pretrained speech encoder."""

    model: str
    revision: str | None
    decoder: bool
    layer_groups: PositiveInt
    statistics: Annotated[list[Literal["mean", "sd", "change", "neurons"]], OneOrMany, NotEmpty]
    chunk_seconds: float = Field(ge=1, le=30)
    precision: Literal["float32", "bfloat16"]


class Standardize(ConfigSection):
    """The transform `standardize`."""

    clip: PositiveFloat | None


class Select(ConfigSection):
    """The transform `select`: feature selection."""

    counts: Annotated[list[PositiveInt], OneOrMany, NotEmpty]
    c: PositiveFloat


class Lda(ConfigSection):
    """Linear discriminant analysis."""

    dimensions: PositiveInt
    by: Grouping


class Wccn(ConfigSection):
    """Within-class covariance normalization."""

    by: Grouping


class Dimensions(ConfigSection):
    """A section whose only setting is a number of dimensions."""

    dimensions: PositiveInt


class Svm(ConfigSection):
    """The support vector machine."""

    kernel: Literal["linear", "rbf"]
    c: Annotated[list[PositiveFloat], OneOrMany, NotEmpty]
    epsilon: NonNegativeFloat


class Gpr(ConfigSection):
    """The ensemble of Gaussian process regressors."""

    members: PositiveInt
    hyperparameters: Literal["relative", "absolute"]
    margin: NonNegativeFloat


class Dnn(ConfigSection):
    """The ensemble of neural networks."""

    members: PositiveInt
    test_members: PositiveInt | None
    heldout_members: PositiveInt
    layers: Annotated[list[PositiveInt], OneOrMany, NotEmpty]
    epochs: PositiveInt
    min_steps: NonNegativeInt
    batch: PositiveInt
    learning_rate: PositiveFloat
    l1: Literal["rescale", "penalty", "none"]
    penalty: NonNegativeFloat


class Multikernel(ConfigSection):
    """The multiple-kernel model."""

    learn_rows: int = Field(ge=20)
    components: NonNegativeInt | None


class Large(ConfigSection):
    """Approximations for large training sets."""

    exact_rows: int = Field(ge=10)
    landmarks: int = Field(ge=10)


class Kmeans(ConfigSection):
    """Speaker clustering for `pooling: kmeans`."""

    candidates: PositiveInt


class StageSettings(ConfigSection):
    """The sections that can be set both for the study and for one system."""

    trim: Trim
    copies: AugmentationSettings
    mfcc: Mfcc
    ubm: Ubm
    windows: Windows
    ivector: Ivector
    kl: Kl
    units: Units
    encoder: Encoder
    standardize: Standardize
    select: Select
    lda: Lda
    wccn: Wccn
    nap: Dimensions
    svm: Svm
    gpr: Gpr
    dnn: Dnn
    multikernel: Multikernel
    large: Large
    clusters: Dimensions
    kmeans: Kmeans


class Recipe(ConfigSection):
    """The components of a system: its features, transforms, estimators and post-processing."""

    vectors: Annotated[list[str], OneOrMany, NotEmpty]
    transforms: Annotated[list[Transform], OneOrMany]
    models: Annotated[list[str], OneOrMany, NotEmpty]
    fusion: Literal["average", "borda", "borda_reference"]
    pooling: Literal["none", "clusters", "kmeans", "speakers"]
    per_corpus: bool
    by_task: bool
    choose_by: Literal["rmse", "spearman"]


class System(Recipe, StageSettings):
    """A fully resolved system: its recipe and all stage settings."""

    like: str | None = Field(default=None, description="the system to inherit settings from")
    sweep: dict[str, Annotated[list[Any], NotEmpty]] = Field(
        default={}, description="values by setting, such as ivector.rank; each combination is run"
    )
    seed: NonNegativeInt  # from Settings.seed
    device: Literal["cpu", "cuda"]  # from Settings.gpu

    @property
    def transductive_steps(self) -> list[str]:
        """Descriptions of the steps that make a prediction depend on the other test recordings."""
        if self.models == ["mean"]:
            return []
        steps = {
            "standardises each corpus by itself": self.per_corpus,
            "ranks the scored recordings against each other": self.fusion == "borda",
            "averages over each speaker's recordings": self.pooling != "none",
        }
        return [description for description, is_used in steps.items() if is_used]


class Thresholds(ConfigSection):
    """Scores <= `low` and >= `high` form two classes."""

    low: float
    high: float

    @model_validator(mode="after")
    def validate_order(self) -> Self:
        """Require `low` < `high`."""
        if self.low >= self.high:
            raise ValueError(f"low must be less than high, got low={self.low}, high={self.high}")
        return self


class Columns(ConfigSection):
    """The name of the manifest's column for each role. None disables an optional role."""

    id: str
    path: str
    speaker: str
    split: str
    corpus: str
    start: str
    end: str
    channel: str | None
    task: str | None
    visit: str | None
    turns: str | None
    turn_speaker: str | None


class ParticipantColumns(ConfigSection):
    """The key columns of the participant sheets. None detects the column.

    Of several names, each sheet uses the first that it has.
    """

    speaker: StringList | None
    visit: StringList | None


class Turns(ConfigSection):
    """The roles of the speaker labels and tiers in turn files."""

    speaker: StringList
    others: StringList
    ignore: StringList
    unlabeled: Literal["previous", "participant", "other", "ignore"] | None


class Features(ConfigSection):
    """Precomputed features."""

    table: StringList
    columns: StringList


class Evaluation(ConfigSection):
    """Cross-validation and bootstrap settings."""

    folds: Annotated[int, Field(ge=2)] | str
    shared_speakers: bool
    repeats: PositiveInt | Literal["auto"]
    resamples: int = Field(ge=100, le=100_000)
    prevalence: float | None = Field(gt=0, lt=1)

    @field_validator("folds")
    @classmethod
    def validate_folds(cls, folds: int | str) -> int | str:
        """Reject a count `folds` below 2, which pydantic has coerced to a column name."""
        if isinstance(folds, str) and folds.lstrip("-").isdecimal():
            raise ValueError(f"must be >= 2 or the name of a column, got {folds}")
        return folds

    @property
    def fold_column(self) -> str | None:
        """The column whose values are left out in turn, or None if `folds` is a count."""
        return self.folds if isinstance(self.folds, str) else None


class Measures(ConfigSection):
    """Praat's ranges for the target `measures`. None fits a range to each recording."""

    pitch_range_hz: (
        Annotated[list[Annotated[float, Field(ge=20, le=2000)]], Field(min_length=2, max_length=2)]
        | None
    )
    formant_ceiling_hz: float | None = Field(ge=2500, le=8000)
    formant_count: float | None = Field(ge=3, le=7, multiple_of=0.5)

    @field_validator("pitch_range_hz")
    @classmethod
    def validate_pitch_range(cls, range_hz: list[float] | None) -> list[float] | None:
        """Require the floor of `range_hz` to be below its ceiling."""
        if range_hz and range_hz[0] >= range_hz[1]:
            raise ValueError(f"must be [floor, ceiling] with floor < ceiling, got {range_hz}")
        return range_hz


class Shards(ConfigSection):
    """The size limits of a shard, which one feature extraction job reads."""

    recordings: PositiveInt
    hours: PositiveFloat


class Trials(ConfigSection):
    """The repeated cross-validation of Cummins et al."""

    count: PositiveInt
    folds: int = Field(ge=2)
    split: Literal["dev", "test"]
    thresholds: Thresholds
    ranks: Annotated[list[PositiveInt], NotEmpty]
    standard_rank: PositiveInt
    lda_dimensions: list[PositiveInt]


class Settings(StageSettings):
    """All settings of a study, for one target."""

    manifest: str
    target: str
    targets: list[str] = []  # set by `split_by_target` if the study lists several
    participants: StringList
    participant_columns: ParticipantColumns
    visit_times: dict[str, float]
    date_order: Literal["dmy", "mdy", "ymd"] | None
    turns: Turns
    out: str = Field(pattern=r"^[^{}]+$")  # Snakemake would read braces as wildcards
    run: Annotated[list[str], OneOrMany, NotEmpty]
    confounds: StringList
    task: Literal["auto", "regression", "classification"]
    positive: StrictBool | str | None
    thresholds: Thresholds | None
    scale: tuple[float, float] | dict[str, tuple[float, float]] | None
    columns: Columns
    channel: PositiveInt | None
    one_recording_per_speaker: bool
    several_speakers_per_file: bool
    person_pattern: str | None
    missing_values: dict[str, StringList]
    sheets: dict[str, StringList]
    encoding: str | None
    label_ranges: dict[str, tuple[float, float]]
    bad_audio: Literal["refuse", "skip"]
    rate: int = Field(ge=8000, le=48000)
    seed: NonNegativeInt
    gpu: bool
    features: Features
    evaluation: Evaluation
    measures: Measures
    shards: Shards
    trials: Trials
    recipe: Recipe
    systems: dict[str, dict[str, Any]]

    @field_validator("scale", mode="wrap")
    @classmethod
    def validate_scale(cls, value: Any, parse_value: ValidatorFunctionWrapHandler) -> Any:
        """Require `value` to be [minimum, maximum], or a mapping from targets to such pairs."""
        message = f"must be [MIN, MAX] or {{TARGET: [MIN, MAX]}} with MIN < MAX, got {value}"
        try:
            scale = parse_value(value)
        except ValueError:
            raise ValueError(message) from None
        pairs = scale.values() if isinstance(scale, dict) else [scale]
        if any(pair and pair[0] >= pair[1] for pair in pairs):
            raise ValueError(message)
        return scale

    @field_validator("person_pattern")
    @classmethod
    def validate_person_pattern(cls, pattern: str | None) -> str | None:
        """Require `pattern` to be a valid regular expression."""
        try:
            re.compile(pattern or "")
        except re.PatternError as error:
            raise ValueError(f"'{pattern}' is not a valid regular expression: {error}") from None
        return pattern

    @field_validator("encoding")
    @classmethod
    def normalize_encoding(cls, name: str | None) -> str | None:
        """Return the canonical name of the codec `name`."""
        try:
            return name and codecs.lookup(name).name
        except LookupError:
            raise ValueError(
                f"'{name}' is not a known encoding, such as gbk or windows-1251"
            ) from None

    @property
    def identity(self) -> str:
        """A digest that identifies the study, and is stable when its rows or systems change."""
        thresholds = (self.thresholds.low, self.thresholds.high) if self.thresholds else None
        return compute_study_identity(self.manifest, self.target, self.task, thresholds)

    @property
    def input_files(self) -> list[str]:
        """The paths of the manifest, the participant sheets and the feature tables."""
        return [self.manifest, *expand_path_patterns(self.participants), *self.features.table]

    @property
    def table_options(self) -> TableOptions:
        """The settings that apply to reading any table."""
        return TableOptions(self.encoding, self.sheets, self.missing_values)

    @property
    def reserved_columns(self) -> list[str]:
        """The role, target and metadata columns, which are never features."""
        names = [*self.columns.model_dump().values(), *self.targets, *self.metadata_columns]
        return [name for name in names if name]

    @property
    def metadata_columns(self) -> list[str]:
        """The target, confound and fold columns, which each segment stores in its `cells`."""
        names = [self.target, *self.confounds, self.evaluation.fold_column]
        return list(dict.fromkeys(name for name in names if name))
