"""`voxstate predict`: score new recordings with a saved model."""

import sys
from pathlib import Path

from voxstate.data.turn_settings import parse_turns_option
from voxstate.inference.scoring import load_model


def print_predictions(
    model_directory: Path,
    input_paths: list[Path],
    speaker: str | None,
    channel: int | None,
    turns_yaml: str | None = None,
) -> int:
    """Score `input_paths` with the model in `model_directory`, and write CSV to standard output.

    `speaker`, `channel` and the parsed `turns_yaml` are passed to `Scorer.predict`. Return the exit
    status: 1 if any recording could not be scored, and 0 otherwise.
    """
    scorer = load_model(model_directory)
    turns = None if turns_yaml is None else parse_turns_option(turns_yaml)
    scores = scorer.predict(input_paths, speaker=speaker, channel=channel, turns=turns)
    sys.stdout.buffer.write(scorer.to_csv(scores))
    return 1 if any(score.prediction is None for score in scores) else 0
