"""Builds the declared architecture with timm."""

import math
from inspect import signature
from typing import Any

import timm
import torch
from timm.layers.pos_embed import resample_abs_pos_embed
from timm.models.eva import Eva
from timm.models.vision_transformer import VisionTransformer

from defectgate_api.parsing import SpecError, suggest
from defectgate_api.spec.model import ModelSpec
from defectgate_runner.checkpoint.reading import Tensors


def empty_backbone(model: ModelSpec) -> Any:
    """The declared architecture without storage for its weights, which takes a tenth of the time to build."""
    name = model.backbone.partition(".")[0]
    if not timm.is_model(name):
        mix_up = ("patch14" in name and "dinov3" in name) or ("patch16" in name and "dinov2" in name)
        advice = (
            "patch 14 is DINOv2 (vit_base_patch14_dinov2), and DINOv3 has patch 16 (vit_base_patch16_dinov3)"
            if mix_up
            else suggest(name, timm.list_models())
        )
        raise SpecError(f"spec.model.backbone: timm does not know {name}; {advice}")
    options = _options(name, model.image_size)
    with torch.device("meta"):
        module: Any = timm.create_model(name, **options)
    if is_plain_vit(module):
        if model.image_size % (patch := module.patch_embed.patch_size[0]):
            raise SpecError(
                f"spec.model.imageSize: {model.image_size} is not a multiple of {name}'s patch size, {patch}"
            )
    elif model.joined_vectors > 1:
        raise SpecError(f"spec.model: {name} has no CLS token to join; set pooling: mean and leave out layers")
    if model.layers > len(getattr(module, "blocks", [None])):
        raise SpecError(f"spec.model.layers: {name} has fewer than {model.layers} blocks")
    computed = {key for key, _ in module.named_buffers()} - module.state_dict().keys()
    if not computed or isinstance(module, Eva):
        return module
    # Only its constructor is sure to compute each buffer, such as a table of relative positions.
    return timm.create_model(name, **options)


def _options(name: str, image_size: int) -> dict[str, Any]:
    if is_dino_vit(name):
        # timm's DINOv3 would pool the patches, and so move the last norm.
        options = {"num_classes": 0, "img_size": image_size, "global_pool": "token"}
        # Drawing weights that have no storage would load PyTorch's compiler.
        return options | ({"weight_init": "skip"} if "_dinov2" in name else {})
    with torch.device("meta"):
        architecture = type(timm.create_model(name))
    # Transformers are built for one image size; convolutional networks take none.
    return {"num_classes": 0} | ({"img_size": image_size} if "img_size" in signature(architecture).parameters else {})


def is_dino_vit(name: str) -> bool:
    return name.startswith("vit_") and "_dinov" in name


def is_plain_vit(module: Any) -> bool:
    return isinstance(module, VisionTransformer | Eva) and module.cls_token is not None


def embedding_width(module: Any) -> int:
    return int(
        module.num_features if is_plain_vit(module) else getattr(module, "head_hidden_size", module.num_features)
    )


def fit_positions(tensors: Tensors, module: Any) -> Tensors:
    """Resample position embeddings that were saved for another image size."""
    saved, wanted = tensors.get("pos_embed"), module.pos_embed if is_plain_vit(module) else None
    if saved is None or wanted is None or saved.ndim != 3 or saved.shape == wanted.shape:
        return tensors
    prefix = 0 if module.no_embed_class else module.num_prefix_tokens
    cells = saved.shape[1] - prefix
    if cells < 1 or math.isqrt(cells) ** 2 != cells or saved.shape[2] != wanted.shape[2]:
        return tensors
    grid = list(module.patch_embed.grid_size)
    return tensors | {"pos_embed": resample_abs_pos_embed(saved.float(), grid, num_prefix_tokens=prefix)}
