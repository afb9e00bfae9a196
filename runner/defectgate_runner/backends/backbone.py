"""Runs the backbone: whole, or its frozen and its trained blocks apart."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import nn

from defectgate_runner.backends.head import DTYPES, Embeddings
from defectgate_runner.backends.network import is_dino_vit, is_plain_vit
from defectgate_runner.backends.onednn import fast_linear_layers
from defectgate_runner.backends.preprocess import Prepared, Preprocessor
from defectgate_runner.checkpoint.reading import Tensors
from defectgate_runner.metrics.tiles import Floats


class Backbone:
    batch_size: int | None = None

    def __init__(self, module: Any, tensors: Tensors, preprocessor: Preprocessor) -> None:
        self.preprocessor = preprocessor
        self.side_by_side = preprocessor.device.type == "cpu"
        device, dtype = preprocessor.device, DTYPES[preprocessor.model.precision]
        for part in module.modules():
            # Rotary periods and zero biases are computed, not saved. They keep fp32 whatever the precision.
            if hasattr(part, "init_non_persistent_buffers") and any(
                each.is_meta for each in part.buffers(recurse=False)
            ):
                part.to_empty(device=device, recurse=False)
                part.init_non_persistent_buffers()
        cast = {key: value.to(device, dtype if value.is_floating_point() else None) for key, value in tensors.items()}
        module.load_state_dict(cast, assign=True)
        for part in module.modules():
            if getattr(part, "k_bias", None) is not None:
                part.k_bias = part.k_bias.to(dtype)
        self.module = module.to(device).eval().requires_grad_(False)
        self._cls_module = _for_cls_alone(module) if is_dino_vit(preprocessor.model.backbone) else module
        self.frozen_blocks = _frozen_blocks(module, preprocessor)
        """How many of the first blocks can run apart from the rest, and stay the same from release to release."""

    @torch.inference_mode()
    def embed(self, images: Sequence[Prepared], *, normalised: bool = True, cls_only: bool = False) -> Embeddings:
        batch = self.preprocessor.batch(images, normalised=normalised)
        return self._embeddings(self._cls_module if cls_only else self.module, batch, cls_only)

    @torch.inference_mode()
    def frozen_output(self, images: Sequence[Prepared], *, normalised: bool = True) -> Floats:
        batch, blocks = self.preprocessor.batch(images, normalised=normalised), self.module.blocks
        shortened = _with_parts(self.module, blocks=blocks[: self.frozen_blocks], norm=nn.Identity())
        with fast_linear_layers(batch):
            return np.asarray(shortened.forward_features(batch).float().cpu(), np.float32)

    @torch.inference_mode()
    def embed_frozen(self, outputs: Sequence[Floats], *, cls_only: bool = False) -> Embeddings:
        """The frozen blocks give way to their known output, so that timm's own forward pass does all the rest."""
        module, model = self._cls_module if cls_only else self.module, self.preprocessor.model
        tokens = torch.from_numpy(np.stack(outputs)).to(self.preprocessor.device, DTYPES[model.precision])
        blocks = copy.copy(module.blocks)
        blocks._modules = module.blocks._modules | {str(at): _Giving(tokens) for at in range(self.frozen_blocks)}
        unseen = tokens.new_zeros(len(tokens), 3, model.image_size, model.image_size)
        return self._embeddings(_with_parts(module, blocks=blocks), unseen, cls_only)

    def _embeddings(self, module: Any, batch: torch.Tensor, cls_only: bool) -> Embeddings:
        with fast_linear_layers(batch):
            vectors = self._tokens(module, batch, cls_only) if is_plain_vit(module) else [module(batch)] * 2
        return np.asarray(torch.stack(vectors[: 1 if cls_only else None], dim=1).float().cpu(), np.float32)

    def _tokens(self, module: Any, batch: torch.Tensor, cls_only: bool) -> list[torch.Tensor]:
        layers = self.preprocessor.model.layers
        if layers == 1 or cls_only:
            tokens, earlier = module.forward_features(batch), []
        else:
            tokens, blocks = module.forward_intermediates(
                batch, layers, return_prefix_tokens=True, norm=True, output_fmt="NLC"
            )
            earlier = [prefix[:, 0] for _, prefix in reversed(blocks[:-1])]
        # Some ViTs have their last norm after the pooling.
        pooled = (tokens[:, 0], tokens[:, module.num_prefix_tokens :].mean(dim=1))
        return [*map(module.fc_norm, pooled), *earlier]


class _Giving(nn.Module):
    def __init__(self, tokens: torch.Tensor) -> None:
        super().__init__()
        self._tokens = tokens

    def forward(self, *_: object, **__: object) -> torch.Tensor:
        return self._tokens


def _frozen_blocks(module: Any, preprocessor: Preprocessor) -> int:
    """A block whose CLS token the head reads must run too."""
    model = preprocessor.model
    if not (model.trained_blocks and is_plain_vit(module)):
        return 0
    return max(0, len(module.blocks) - max(model.trained_blocks, model.layers))


def _with_parts(module: Any, **parts: nn.Module) -> Any:
    """A twin on the same weights, since other threads may be running the module itself."""
    twin = copy.copy(module)
    twin._modules = module._modules | parts
    return twin


def _for_cls_alone(module: Any) -> Any:
    """A twin on the same weights whose patch tokens are wrong: after the last attention, nothing reads them."""
    twin = copy.deepcopy(module, {id(tensor): tensor for tensor in (*module.parameters(), *module.buffers())})
    for layer in (twin.blocks[-1].attn.proj, twin.blocks[-1].mlp):
        layer.register_forward_pre_hook(lambda _, inputs: inputs[0][:, :1])
    return twin
