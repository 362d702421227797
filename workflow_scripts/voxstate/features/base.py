"""The base class of every stage between samples and a feature matrix."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from voxstate.runtime import resources
from voxstate.runtime.planning import planning_only

if TYPE_CHECKING:
    from voxstate.config.schema import System

CLIPS = "clips"
FRAMES = "frames"
TRAINING_IDS = "training_ids"
FITTED = "fitted"


@dataclass(frozen=True)
class TrainingIds:
    """The recordings of one fold that an extractor may be fitted on."""

    ids: list[str]
    smallest_fold_ids: list[str]  # of the study's fold with the least training audio
    seed: int


class FeatureExtractor:
    """A stage that has an `apply` method, a `fit` method, or both.

    `apply_inputs` and `fit_inputs` declare their arguments, which are passed by position. The
    workflow and `voxstate predict` both follow these declarations.

    | Input | Value |
    |---|---|
    | `CLIPS` | The recordings' samples, as `Clip`s |
    | `FRAMES` | Pairs of an id and its `Frames`, from the stage that `frame_extractor` names |
    | `TRAINING_IDS` | The `TrainingIds` of a fold |
    | `FITTED` | The result of this stage's own `fit` |
    | a stage's name | The output of that stage |
    """

    description: ClassVar[str] = ""  # for the methods text: "The system used ..."
    apply_inputs: ClassVar[tuple[str, ...]] = (CLIPS,)  # empty: there is no `apply`
    fit_inputs: ClassVar[tuple[str, ...] | None] = None  # None: there is no `fit`
    frame_extractor: ClassVar[str] = "mfcc"
    output_type: ClassVar[type] = object  # the dataclass that `fit`, or else `apply`, returns
    required_extra: ClassVar[str | None] = None  # of the voxstate package
    has_named_features: ClassVar[bool] = False  # each column has a meaning of its own
    needs_turns: ClassVar[bool] = False  # it is left out of a study without a `turns` column
    has_windows: ClassVar[bool] = False  # it follows the setting `windows`

    def __init__(self, **settings: Any) -> None:
        self.settings = settings

    @classmethod
    def get_settings(cls, system: System) -> dict[str, Any]:
        """Return the constructor's keyword arguments for `system`, as JSON values."""
        return {}

    @classmethod
    @planning_only
    def format_label(cls, system: System) -> str:
        """Return the main settings of `system`, which follow the stage's name in a path."""
        return ""

    @classmethod
    @planning_only
    def describe_method(cls, system: System) -> str:
        """Return the methods text for this stage under the settings of `system`."""
        return cls.description

    @classmethod
    @planning_only
    def estimate_column_count(cls, system: System) -> int:
        """Return the approximate number of features under `system`, to request memory."""
        return 1000

    @classmethod
    @planning_only
    def estimate_apply_resources(
        cls, system: System, size: resources.AudioSize
    ) -> resources.ResourceEstimate:
        """Return what `apply` needs under `system` for audio of `size`."""
        return resources.estimate_audio_pass(size, 60)

    @classmethod
    @planning_only
    def estimate_fit_resources(
        cls, system: System, size: resources.AudioSize
    ) -> resources.ResourceEstimate:
        """Return what `fit` needs under `system` for audio of `size`."""
        return resources.estimate_matrix_pass(size.frame_count, 40)

    @classmethod
    @planning_only
    def has_enough_audio(cls, system: System, minutes: float) -> bool:
        """Return whether `minutes` of audio suffice under `system`. If not, it is left out."""
        return True
