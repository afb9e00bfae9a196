"""Our embeddings against those of the library that wrote the keys."""

import re
from itertools import product

import numpy as np
import pytest
import torch

from defectgate_api.parsing import parse_spec
from defectgate_api.spec.model import ModelSpec
from defectgate_runner.backends.preprocess import Preprocessor
from defectgate_runner.checkpoint.dialects import to_timm
from defectgate_runner.checkpoint.reading import read_checkpoint
from defectgate_runner.request import RunRequest
from defectgate_runner.sources import fetch

pytestmark = pytest.mark.slow

IMAGES = [
    np.random.default_rng(seed).integers(0, 256, (14, 14, 3), np.uint8).repeat(16, 0).repeat(16, 1) for seed in (0, 1)
]
SMALL = {"hidden_size": 384, "num_hidden_layers": 12, "num_attention_heads": 6}


def ours(name, saved):
    from defectgate_runner.backends.backbone import Backbone
    from defectgate_runner.backends.network import empty_backbone, fit_positions

    model = ModelSpec(backbone=name)
    module = empty_backbone(model)
    return Backbone(module, fit_positions(to_timm(saved, model), module), Preprocessor(model, torch.device("cpu")))


def assert_embeds_as(theirs, backbone):
    with torch.inference_mode():
        tokens = theirs.eval()(backbone.preprocessor.batch(IMAGES)).last_hidden_state
    patches = tokens[:, backbone.module.num_prefix_tokens :]
    np.testing.assert_allclose(backbone.embed(IMAGES), torch.stack([tokens[:, 0], patches.mean(1)], 1), atol=1e-3)
    np.testing.assert_allclose(backbone.embed(IMAGES, cls_only=True), tokens[:, :1], atol=1e-3)


def randomised(module):
    """New models have zero biases and equal scales, which would hide a mix-up between them."""
    torch.manual_seed(0)
    for parameter in module.parameters():
        parameter.data += torch.randn_like(parameter) * (0.1 if parameter.ndim == 1 else 0.03)
    return module


@pytest.mark.parametrize(
    ("repository", "name"),
    [
        ("facebook/dinov2-small", "vit_small_patch14_dinov2"),
        ("facebook/dinov2-with-registers-small", "vit_small_patch14_reg4_dinov2"),
    ],
)
def test_real_dinov2_weights_embed_as_in_transformers(tmp_path, repository, name):
    from transformers import AutoModel

    spec = parse_spec({"checkpoint": {"uri": f"hf://{repository}"}})
    published = read_checkpoint(fetch(spec.checkpoint, RunRequest(spec), tmp_path).path)
    theirs = AutoModel.from_pretrained(repository)
    for saved in (published, theirs.state_dict()):
        assert_embeds_as(theirs, ours(name, saved))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("vit_small_patch16_dinov3_qkvb", {}),
        ("vit_small_plus_patch16_dinov3_qkvb", {"use_gated_mlp": True, "hidden_act": "silu"}),
    ],
)
def test_dinov3_with_random_weights_embeds_as_in_transformers(tmp_path, name, options):
    """The released weights are behind a licence, so this proves the architecture and the keys only."""
    from transformers import DINOv3ViTConfig, DINOv3ViTModel

    theirs = randomised(
        DINOv3ViTModel(DINOv3ViTConfig(**SMALL, intermediate_size=1536, num_register_tokens=4, **options))
    )
    theirs.save_pretrained(tmp_path)
    for saved in (read_checkpoint(tmp_path / "model.safetensors"), theirs.state_dict()):
        assert_embeds_as(theirs, ours(name, saved))


def test_the_giants_gated_layers_embed_as_in_transformers(tmp_path):
    import timm
    from transformers import Dinov2Config, Dinov2Model

    config = Dinov2Config(hidden_size=96, num_hidden_layers=2, num_attention_heads=4, use_swiglu_ffn=True)
    theirs, pixels = randomised(Dinov2Model(config)).eval(), torch.randn(2, 3, 224, 224)
    theirs.save_pretrained(tmp_path)
    module = timm.create_model("vit_giant_patch14_dinov2", img_size=224, embed_dim=96, depth=2, num_heads=4).eval()
    for saved in (read_checkpoint(tmp_path / "model.safetensors"), theirs.state_dict()):
        module.load_state_dict(to_timm(saved, ModelSpec()))
        torch.testing.assert_close(module(pixels), theirs(pixels).pooler_output, atol=1e-4, rtol=0)


def metas(name):
    """A tiny timm model, and random tensors for it under the names that Meta's code gives them."""
    import timm

    module = randomised(timm.create_model(name, img_size=224, embed_dim=96, depth=2, num_heads=4))
    names = {"reg_token": "storage_tokens" if "dinov3" in name else "register_tokens", r"gamma_(\d)": r"ls\1.gamma"}
    if "giant" in name or "plus" in name:
        names |= {"fc1_g": "w1", "fc1_x": "w2", "fc1": "w12", "fc2": "w3"}
    saved = {"mask_token": torch.zeros(1, 96)}
    for key, tensor in module.state_dict().items():
        for pattern, replacement in names.items():
            key = re.sub(pattern, replacement, key)
        saved[key] = tensor
    if "dinov2" in name:
        return module, saved | {"pos_embed": torch.randn(1, 257, 96)}
    for block in ("blocks.0.attn", "blocks.1.attn"):
        query, value = (saved.pop(f"{block}.{part}_bias", torch.zeros(96)) for part in "qv")
        saved[f"{block}.qkv.bias"] = torch.cat([query, torch.randn(96), value])
        saved[f"{block}.qkv.bias_mask"] = torch.tensor([1.0, 0, 1]).repeat_interleave(96)
    return module, saved | {"rope_embed.periods": module.rope.periods.bfloat16()}


@pytest.mark.parametrize(
    "name",
    [
        *("vit_{}_patch14_{}dinov2".format(*parts) for parts in product(("small", "giant"), ("", "reg4_"))),
        *("vit_{}_patch16_dinov3{}".format(*parts) for parts in product(("small", "small_plus"), ("", "_qkvb"))),
    ],
)
def test_metas_keys_translate_as_timms_own_converter_translates_them(name):
    from timm.models import eva, vision_transformer

    module, saved = metas(name)
    expected = (eva if "dinov3" in name else vision_transformer).checkpoint_filter_fn(dict(saved), module)
    translated = to_timm(saved, ModelSpec(backbone=name))
    torch.testing.assert_close(translated, expected, rtol=0, atol=0)
    assert translated.keys() == module.state_dict().keys()


def test_trained_biases_and_other_rotary_periods_are_kept_for_the_check_on_keys():
    _, saved = metas("vit_small_patch16_dinov3_qkvb")
    saved["rope_embed.periods"] = saved["rope_embed.periods"] * 2
    translated = to_timm(saved, ModelSpec(backbone="vit_small_patch16_dinov3"))
    assert {"blocks.0.attn.q_bias", "rope_embed.periods"} <= translated.keys()


def test_metas_positions_are_sampled_with_its_offset():
    columns = torch.arange(37.0).repeat(37)
    saved = {"mask_token": torch.zeros(1), "cls_token": torch.zeros(1, 1, 1)}
    saved["pos_embed"] = torch.cat([torch.tensor([-1.0]), columns]).reshape(1, -1, 1)
    positions = to_timm(saved, ModelSpec())["pos_embed"].flatten()
    centres = (torch.arange(16) + 0.5) * 37 / 16.1 - 0.5
    assert (len(positions), positions[0]) == (257, -1)
    # Away from the clamped edge, bicubic follows a ramp to within 0.05. The offset moves the last column by 0.22.
    torch.testing.assert_close(positions[2:17], centres[1:], atol=0.08, rtol=0)
