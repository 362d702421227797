"""Selection of the torch device."""

from voxstate.core.errors import InputError


def resolve_torch_device(requested_device: str) -> str:
    """Return "cpu" or "cuda" for `requested_device`: one of those, or "auto" to prefer a GPU."""
    import torch

    if requested_device == "cpu":
        return "cpu"
    if torch.cuda.is_available():
        return "cuda"
    if requested_device == "cuda":
        raise InputError("`gpu` is true, but torch finds no CUDA device. Set `gpu: false`.")
    return "cpu"
