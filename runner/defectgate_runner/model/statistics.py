"""One pass over each tensor."""

import math

import torch

from defectgate_runner.checks.weights import Role, TensorStats
from defectgate_runner.model.checkpoint import Tensors


def tensor_stats(tensors: Tensors) -> list[TensorStats]:
    return [_stats(name, tensor) for name, tensor in tensors.items() if tensor.is_floating_point() and tensor.numel()]


def _stats(name: str, tensor: torch.Tensor) -> TensorStats:
    values = tensor.detach().float().flatten()
    low, high = (float(bound) for bound in torch.aminmax(values))
    not_finite = 0 if math.isfinite(high - low) else int((~values.isfinite()).sum())
    mean = float(values.mean())
    std = float(torch.linalg.vector_norm(values - mean)) / math.sqrt(len(values))
    return TensorStats(name, _role(name, tensor), tuple(tensor.shape), not_finite, max(-low, high), mean, std)


def _role(name: str, tensor: torch.Tensor) -> Role:
    parameter = name.rpartition(".")[2]
    if parameter.startswith("running_"):
        return "statistic"
    if parameter in ("pos_embed", "position_embeddings"):
        return "scale"
    if parameter.startswith(("weight", "gamma", "lambda")):
        return "scale" if tensor.ndim == 1 else "matrix"
    return "other"
