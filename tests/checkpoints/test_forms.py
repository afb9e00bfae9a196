"""Each form scores as the library that wrote it does."""

import shutil
from functools import partial

import numpy as np
import pytest
import torch
from PIL import Image

from defectgate_api.spec.model import ModelSpec
from defectgate_runner.checkpoint.layout import arrange
from defectgate_runner.checkpoint.recognition import recognise_backbone, shapes
from defectgate_runner.data.synthetic.sets import training_tiles
from defectgate_runner.errors import CannotJudge
from defectgate_runner.gate import run_gate
from defectgate_runner.gate.scorer import open_scorer
from defectgate_runner.progress import silent
from defectgate_runner.request import RunRequest
from tests.support import forms
from tests.support.gate import spec_of, write_images

pytestmark = pytest.mark.slow

FORMS = {
    "public pipeline": forms.public_pipeline,
    "save_pretrained": forms.pretrained_folder,
    "shards": forms.sharded_folder,
    "adapter folder": forms.adapter_folder,
    "unmerged keys": forms.unmerged_state_dict,
    "four blocks": forms.linear_classifier,
    "ViT-S/8": partial(forms.timm_model, name="vit_small_patch8_224", img_size=64),
    "ResNet": forms.timm_model,
    "ResNet under an MLP": partial(forms.timm_model, own_head=True),
    "EfficientNet": partial(forms.timm_model, name="test_efficientnet"),
    "ConvNeXt under an MLP": partial(forms.timm_model, name="convnext_atto", own_head=True),
    "Swin": partial(forms.timm_model, name="swin_tiny_patch4_window7_224", img_size=64),
}


@pytest.fixture(scope="module")
def photographs(tmp_path_factory):
    """Square, wide and tall, larger and smaller than the input, with odd margins to cut."""
    folder, sizes = tmp_path_factory.mktemp("photographs"), [(224, 224), (301, 200), (173, 259), (97, 90)]
    for at, (tile, size) in enumerate(zip(training_tiles(forms.DEFECTS, 6, 1), sizes, strict=False)):
        Image.fromarray(tile.load()).resize(size).save(folder / f"{at}.png")
    return sorted(folder.iterdir())


@pytest.mark.parametrize("name", FORMS)
def test_a_form_scores_as_its_own_library_does(name, photographs, tmp_path):
    form = FORMS[name](tmp_path)
    request = RunRequest(spec_of(checkpoint={"uri": str(form.checkpoint)}, model=form.model), device="cpu")
    ours = open_scorer(request, tmp_path, silent).score([np.asarray(Image.open(path)) for path in photographs])
    theirs = form.probabilities(photographs)
    shutil.rmtree(tmp_path)
    assert np.ptp(theirs, axis=0).max() > 1e-3, "the scores must depend on the image"
    np.testing.assert_allclose(ours, theirs, atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("name", "recognised"),
    [
        *((name, name) for name in ("vit_small_patch8_224", "vit_base_patch16_224", "vit_small_patch16_dinov3")),
        *((name, None) for name in ("deit3_small_patch16_224", "vit_base_patch16_clip_224", "beit_base_patch16_224")),
        ("resnet18", None),
    ],
)
def test_a_backbone_is_named_only_where_its_shapes_settle_it(name, recognised):
    import timm

    with torch.device("meta"):
        saved = timm.create_model(name, num_classes=5).state_dict()
    weights = arrange(saved, None, ModelSpec())
    assert (recognise_backbone(shapes(weights.backbone, "backbone.")), weights.stray) == (recognised, [])


def test_joined_unit_length_embeddings_are_cached_and_rescored_on_new_data(small_model, tmp_path):
    tensors = small_model.tensors()
    first = tensors["head.0.weight"]
    tensors["head.0.weight"] = 90 * torch.cat([0.01 * first.flip(0), first, 0.01 * first.flip(1)], 1)
    torch.save(tensors, tmp_path / "a.pt")
    model = small_model.spec | {"pooling": "cls+mean", "layers": 2, "normalize": "l2"}

    def judge(seed, checkpoint="a.pt", **baseline):
        images = write_images(tmp_path / str(seed), 48, seed)
        spec = spec_of(
            **{"checkpoint": {"uri": checkpoint}, "model": model, "dataset": {"uri": str(images)}, "profile": "quick"},
            **{"store": {"uri": "store"}, "baseline": baseline},
        )
        return run_gate(RunRequest(spec, tmp_path, device="cpu"))

    assert judge(101, mode="auto").gate_result == "PASS"
    alone = judge(102, mode="none")
    tensors["head.2.bias"][1] -= 3
    torch.save(tensors, tmp_path / "b.pt")
    successor = judge(102, "b.pt", mode="auto")
    assert (successor.inference.computed, successor.inference.tiles > 40) == (2, True)
    for name in ("macro_f1", "macro_ap"):
        assert successor.baseline.baseline.metrics[name] == pytest.approx(alone.metrics[name])


def test_a_distilled_models_two_classifiers_are_an_error():
    import timm

    name = "deit_tiny_distilled_patch16_224"
    with torch.device("meta"), pytest.raises(CannotJudge, match="two classifiers"):
        arrange(timm.create_model(name).state_dict(), None, ModelSpec(backbone=name))
