"""A model whose last blocks are new runs only those, on the cached output of the frozen ones."""

from functools import partial

import numpy as np
import pytest
import torch

from defectgate_api.spec.model import ModelSpec
from defectgate_runner.backends import cache_area
from defectgate_runner.backends.backbone import Backbone
from defectgate_runner.backends.network import empty_backbone
from defectgate_runner.backends.preprocess import Preprocessor
from defectgate_runner.data.probes import probe_images

INPUTS = 3 * 48  # as declared, BGR, unnormalised


@pytest.fixture
def judge(judge, images):
    fields = {"dataset": {"uri": str(images)}, "store": {"uri": "store"}, "baseline": {"mode": "none"}}
    return partial(judge, profile="quick", model={"trainedBlocks": 4, "imageSize": 56}, **fields)


def tuned(*blocks):
    def edit(tensors):
        for block in blocks:
            tensors[f"backbone.blocks.{block}.mlp.fc1.weight"].mul_(1.02)
        tensors["backbone.norm.weight"].mul_(1.01)

    return edit


def reused(report):
    return next((int(note.split()[1]) for note in report.notes if "only the trained blocks" in note), 0)


@pytest.mark.slow
@pytest.mark.parametrize(
    "fields",
    [
        {"backbone": "vit_small_patch14_reg4_dinov2", "imageSize": 28},
        {"backbone": "vit_small_patch16_dinov3", "imageSize": 32, "layers": 3},
        {"backbone": "vit_small_patch14_dinov2", "imageSize": 28, "layers": 4, "precision": "bf16"},
        {"backbone": "vit_tiny_patch16_224", "imageSize": 32},
    ],
)
@pytest.mark.parametrize("cls_only", [False, True])
def test_the_two_parts_give_what_the_whole_backbone_gives(fields, cls_only):
    model = ModelSpec(trainedBlocks=2, **fields)
    module, preprocessor = empty_backbone(model), Preprocessor(model, torch.device("cpu"))
    torch.manual_seed(0)
    tensors = {name: torch.randn(each.shape) * 0.1 for name, each in module.state_dict().items()}
    backbone = Backbone(module, tensors, preprocessor)
    images = [preprocessor.prepare(image) for image in probe_images()[:2]]
    in_parts = backbone.embed_frozen(list(backbone.frozen_output(images)), cls_only=cls_only)
    assert backbone.frozen_blocks == 12 - max(2, model.layers)
    np.testing.assert_array_equal(in_parts, backbone.embed(images, cls_only=cls_only))


def test_new_last_blocks_score_as_they_do_uncached_and_a_frozen_block_that_changed_is_a_miss(judge, edited):
    assert reused(judge()) == 0
    checkpoint = edited(tuned(8, 11))
    cached, uncached = judge(checkpoint), judge(checkpoint, model={"imageSize": 56}, store={"uri": "another"})
    assert (reused(cached), reused(uncached)) == (INPUTS, 0)
    assert cached.metrics == pytest.approx(uncached.metrics, abs=1e-5)
    assert reused(judge(edited(tuned(7, 11)))) == 0


def test_a_cache_that_holds_only_some_outputs_keeps_those_and_its_bound(judge, edited, tmp_path, monkeypatch):
    monkeypatch.setattr(cache_area, "MAX_BYTES", 3_000_000)
    judge()
    counts = [reused(judge(edited(tuned(block)))) for block in (9, 10)]
    assert 0 < counts[1] == counts[0] < INPUTS
    stored = [path for path in (tmp_path / "store/local/cache").rglob("*") if path.is_file()]
    assert 0 < sum(path.stat().st_size for path in stored) <= 3_000_000


def test_outputs_that_this_device_does_not_reproduce_are_not_used(judge, edited, monkeypatch):
    judge()
    output = Backbone.frozen_output
    monkeypatch.setattr(Backbone, "frozen_output", lambda *given, **how: output(*given, **how) * 1.01)
    report = judge(edited(tuned(9)))
    assert (reused(report), "computed again" in " ".join(report.notes)) == (0, True)
