"""Faster matrix products on the CPU, in the same precision."""

import platform
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch.nn.functional import linear
from torch.overrides import TorchFunctionMode


class _LinearOnOneDnn(TorchFunctionMode):
    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        if function is linear and args:
            return linear(args[0].to_mkldnn(), *args[1:], **(kwargs or {})).to_dense()
        return function(*args, **(kwargs or {}))


def fast_linear_layers(batch: torch.Tensor) -> AbstractContextManager[object]:
    """PyTorch gives fp32 products to MKL, which is at half speed on AMD's processors. oneDNN is fast on any."""
    applies = batch.is_cpu and batch.dtype == torch.float32 and platform.machine() == "x86_64"
    return _LinearOnOneDnn() if applies and torch.backends.mkldnn.is_available() else nullcontext()  # type: ignore[no-untyped-call]
