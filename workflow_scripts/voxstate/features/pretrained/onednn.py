"""Linear layers through oneDNN. On AMD processors, torch's own BLAS is far slower in float32."""

import functools
import os

import torch

# oneDNN and torch each cache a kernel per input length, which reaches 1 GB on a varied corpus.
CACHE_LIMITS = {"ONEDNN_PRIMITIVE_CACHE_CAPACITY": "32", "LRU_CACHE_CAPACITY": "32"}


def apply_linear(
    inputs: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None = None
) -> torch.Tensor:
    """Return `inputs @ weight.T + bias`, through oneDNN for float32 on a CPU."""
    has_onednn = torch.backends.mkldnn.is_available()  # type: ignore[no-untyped-call]
    if has_onednn and weight.is_cpu and weight.dtype == torch.float32:
        return torch.nn.functional.linear(inputs.to_mkldnn(), weight, bias).to_dense()
    return torch.nn.functional.linear(inputs, weight, bias)


def use_onednn(network: torch.nn.Module) -> None:
    """Route every linear layer of `network` through `apply_linear`, and limit the kernel caches."""
    for variable, capacity in CACHE_LIMITS.items():
        os.environ.setdefault(variable, capacity)
    for layer in network.modules():
        if isinstance(layer, torch.nn.Linear):
            layer.forward = functools.partial(apply_linear, weight=layer.weight, bias=layer.bias)  # type: ignore[method-assign]
