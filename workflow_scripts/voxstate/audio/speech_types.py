"""The types of speech, and which of them a training set lacks. Those get no score."""

from collections.abc import Iterable, Mapping, Sequence

# These names are part of the saved format.
VOWEL_TYPE = "sustained vowel"
CONNECTED_TYPE = "connected speech"
OTHER_TYPES = {VOWEL_TYPE: CONNECTED_TYPE, CONNECTED_TYPE: VOWEL_TYPE}
# Of the training recordings. A stray recording does not teach a model its type.
MIN_SEEN_FRACTION = 0.01
MIN_DOMINANT_FRACTION = 0.75


def find_unseen_types(speech_types: Sequence[str]) -> list[str]:
    """Return the types that a training set lacks, given the `speech_types` of its recordings."""
    return [
        speech_type
        for speech_type, other_type in OTHER_TYPES.items()
        if speech_types.count(speech_type) < MIN_SEEN_FRACTION * len(speech_types)
        and speech_types.count(other_type) >= MIN_DOMINANT_FRACTION * len(speech_types)
    ]


def find_unseen_ids(
    type_by_id: Mapping[str, str], train_ids: Iterable[str], test_ids: Iterable[str]
) -> list[str]:
    """Return the `test_ids` whose type in `type_by_id` is unseen among `train_ids`."""
    unseen_types = find_unseen_types([type_by_id[key] for key in train_ids if key in type_by_id])
    return [key for key in test_ids if type_by_id.get(key) in unseen_types]


def format_unseen_type(speech_type: str) -> str:
    """Return the reason why a recording of `speech_type` gets no score."""
    if speech_type == VOWEL_TYPE:
        return "a sustained vowel, but the model was trained on connected speech"
    return "connected speech, but the model was trained on sustained vowels"
