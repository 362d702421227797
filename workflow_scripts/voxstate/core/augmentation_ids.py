"""The ids of a recording's augmentations, which `audio/augmentation.py` generates."""

AUGMENTATION_TYPES = ("noise", "echo", "telephone")  # the effect that an augmentation always has
_SEPARATOR = "\x1f"  # a control character, so that no id of a manifest can collide


def make_augmented_id(original_id: str, augmentation_type: str) -> str:
    """Return the id of the `augmentation_type` augmentation of the recording `original_id`."""
    return f"{original_id}{_SEPARATOR}{augmentation_type}"


def get_original_id(augmented_id: str) -> str:
    """Return the id that `augmented_id` was made from, or "" if it is not an augmented id."""
    return augmented_id.rpartition(_SEPARATOR)[0]
