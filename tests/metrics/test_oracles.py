import contextlib
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from scipy import ndimage
from sklearn import metrics as oracle

from defectgate_api.spec.model import ModelSpec
from defectgate_runner.data.tiles import GridCell, Tile
from defectgate_runner.metrics.regions import RegionMatches
from defectgate_runner.metrics.scores import Scores
from defectgate_runner.metrics.tiles import auc, average_precision, best_threshold, f1

MODEL = ModelSpec(output="sigmoid", classes=["crack"])
seeds = st.integers(0, 2**32)


def labelled_scores(seed):
    """Few distinct scores, so that ties are common."""
    random = np.random.default_rng(seed)
    size = int(random.integers(2, 60))
    truth = np.append([True, False], random.random(size) < random.random())
    return truth, random.integers(1, random.integers(2, 30), len(truth)) / 30, random.integers(1, 4, len(truth))


@given(seeds)
def test_tile_figures_agree_with_scikit_learn(seed):
    truth, scores, weights = labelled_scores(seed)
    assert average_precision(truth, scores) == pytest.approx(oracle.average_precision_score(truth, scores))
    assert f1(truth, scores > 0.4) == pytest.approx(oracle.f1_score(truth, scores > 0.4))
    assert auc(truth, scores) == pytest.approx(oracle.roc_auc_score(truth, scores))
    assert auc(truth, scores, weights) == pytest.approx(oracle.roc_auc_score(truth, scores, sample_weight=weights))
    weighted = oracle.average_precision_score(truth, scores, sample_weight=weights)
    assert average_precision(truth, scores, weights) == pytest.approx(weighted)


@given(seeds)
def test_no_threshold_beats_the_best_one(seed):
    truth, scores, _ = labelled_scores(seed)
    best = f1(truth, scores > best_threshold(truth, scores))
    assert best == pytest.approx(max(f1(truth, scores >= cut) for cut in scores))


def coco_annotations(grids, scores):
    annotations = []
    for frame, grid in enumerate(grids):
        components, count = ndimage.label(grid)
        for label in range(1, count + 1):
            cells = components == label
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": frame,
                    "category_id": 1,
                    "segmentation": coco_mask.encode(np.asfortranarray(cells, np.uint8)),
                    "area": int(cells.sum()),
                    "iscrowd": 0,
                    "score": float(scores[frame][cells].mean()),
                }
            )
    coco = COCO()
    images = [{"id": frame, "height": grids.shape[1], "width": grids.shape[2]} for frame in range(len(grids))]
    coco.dataset = {"images": images, "categories": [{"id": 1}], "annotations": annotations}
    coco.createIndex()
    return coco


def assert_agrees_with_pycocotools(truth, scores, known):
    """Each cell of the grids is a pixel of COCO's masks, from which the unknown ones are cut out."""
    with contextlib.redirect_stdout(io.StringIO()):
        true, found = (coco_annotations(chosen & known, scores) for chosen in (truth, scores > 0.5))
        evaluation = COCOeval(true, found, "segm")
        evaluation.evaluate()
        evaluation.accumulate()
    expected = evaluation.eval["precision"][:, :, 0, 0, -1].mean(axis=1)

    tiles = [
        Tile("", None, {"crack": truth[at] if known[at] else None}, "", place=GridCell(at[0], at[2], at[1]))
        for at in np.ndindex(truth.shape)
    ]
    metrics = RegionMatches(Scores(MODEL, scores.reshape(-1, 1), tiles, ["crack"])).metrics()
    assert metrics == pytest.approx({"class_crack_ap50": expected[0], "ap50_95": expected.mean()})


@given(seeds, st.sampled_from([0, 0.2]))
def test_region_ap_agrees_with_pycocotools(seed, unknown_share):
    random = np.random.default_rng(seed)
    truth = random.random(random.integers([1, 1, 2], 6)) < 0.4
    known = random.random(truth.shape) >= unknown_share
    truth[0, 0, :2], known[0, 0, :2] = (True, False), True
    scores = np.clip(random.normal(0.25 + 0.5 * truth, random.uniform(0.05, 0.4)), 0, None)
    assert_agrees_with_pycocotools(truth, scores, known)


def test_a_large_frame_counts_its_hundred_surest_regions_as_coco_does():
    truth = np.indices((1, 18, 27)).sum(axis=0) % 2 == 0
    scores = truth * np.random.default_rng(0).uniform(0.6, 1, truth.shape)
    assert_agrees_with_pycocotools(truth, scores, np.ones_like(truth))
