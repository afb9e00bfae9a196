"""Digests of tensors that do not depend on how they were saved."""

import hashlib

import torch

from defectgate_runner.checkpoint.reading import Tensors
from defectgate_runner.digests import digest_of


def tensor_digests(tensors: Tensors) -> dict[str, str]:
    return digests_beside(tensors, {}, {})


def digests_beside(tensors: Tensors, other: Tensors, other_digests: dict[str, str]) -> dict[str, str]:
    """Comparing is quicker than hashing, so a tensor that `other` has too takes its digest from there."""

    def bits(tensor: torch.Tensor) -> torch.Tensor:
        return tensor.detach().float().view(torch.int32)

    def digest(name: str, tensor: torch.Tensor) -> str:
        shared = name in other_digests and bits(tensor).equal(bits(other[name]))
        return other_digests[name] if shared else _tensor_digest(tensor)

    return {name: digest(name, tensor) for name, tensor in tensors.items() if tensor.is_floating_point()}


def _tensor_digest(tensor: torch.Tensor) -> str:
    digest = hashlib.sha256(str(tuple(tensor.shape)).encode())
    digest.update(tensor.detach().float().contiguous().numpy().data)
    return digest.hexdigest()


def weights_digest(backbone_digests: dict[str, str], head: Tensors) -> str:
    return digest_of(backbone_digests, tensor_digests(head))
