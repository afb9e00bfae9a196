"""Backbones whose last blocks are fine-tuned for each release."""

import pytest
import torch

from defectgate_api.parsing import SpecError
from tests.support.gate import NO_FLOORS, failures, fine_tune, retrained

pytestmark = pytest.mark.fake_backend

TRAINED = {"trainedBlocks": 2}


def with_blocks(*changed, scale=1.0):
    """Three blocks that the fake backbone does not run, and its last norm, which it does."""

    def edit(tensors):
        for block in range(3):
            tensors[f"backbone.blocks.{block}.ls1.gamma"] = torch.linspace(0.5, 1, 4) + 0.1 * (block in changed)
        tensors["backbone.norm.weight"].mul_(scale)

    return edit


@pytest.fixture
def judge(judge):
    return lambda checkpoint, **fields: judge(checkpoint, **{"profile": "quick", "model": TRAINED} | fields)


def test_the_trained_blocks_may_change_and_the_comparison_still_runs(judge, edited, losing_spalls):
    judge(edited(with_blocks()), model={})
    tuned = edited(with_blocks(1, 2, scale=1.1))
    undeclared = judge(tuned, model={})
    assert failures(undeclared) == ["embedding_drift"]
    assert "set model.trainedBlocks" in undeclared.assertions["embedding_drift"].remediation
    report = judge(tuned)
    assert (report.baseline.promoted, report.baseline.baseline is not None) == (True, True)
    worse = judge(edited(with_blocks(2, scale=1.1), losing_spalls(20)), gate=NO_FLOORS)
    assert failures(worse) == ["metric_regression"]


@pytest.mark.parametrize(
    ("edit", "model", "named"),
    [(with_blocks(0, 2), {}, "blocks.0.ls1.gamma"), (with_blocks(2), {"std": [0.22, 0.22, 0.22]}, "model.std")],
)
def test_a_change_elsewhere_blocks(judge, edited, edit, model, named):
    judge(edited(with_blocks()))
    report = judge(edited(edit), model=TRAINED | model)
    assert (failures(report), named in report.summary) == (["embedding_drift"], True)


def test_on_new_images_the_earlier_blocks_are_run_again(judge, edited, images, other_images):
    first = edited(with_blocks(scale=0.7))
    judge(first, dataset={"uri": str(images)})
    report = judge(edited(with_blocks(2)), dataset={"uri": str(other_images)})
    alone = judge(first, dataset={"uri": str(other_images)}, baseline={"mode": "none"})
    assert report.gate_result == "PASS"
    entropy = report.baseline.baseline.metrics["prediction_entropy"]
    assert entropy == alone.metrics["prediction_entropy"] != report.metrics["prediction_entropy"]


def test_more_blocks_than_the_backbone_has_is_a_bad_manifest(judge, edited):
    with pytest.raises(SpecError, match="3 numbered blocks"):
        judge(edited(with_blocks()), model={"trainedBlocks": 4})


def test_accepting_drift_alone_keeps_the_comparison_and_the_anchor(judge, edited, losing_spalls, history):
    def accepted(checkpoint):
        blocked = judge(checkpoint, model={}, gate=NO_FLOORS)
        assert "only: drift}" in blocked.assertions["embedding_drift"].remediation
        accept = {"sha256": blocked.model_sha256, "reason": "fine-tuned", "only": "drift"}
        return judge(checkpoint, model={}, gate=NO_FLOORS, baseline={"accept": accept})

    first = judge(None, model={})
    assert failures(accepted(edited(fine_tune, losing_spalls(20)))) == ["metric_regression"]
    assert accepted(edited(fine_tune)).baseline.promoted
    for step in (1, 2):
        assert judge(edited(fine_tune, retrained(step)), model={}).baseline.promoted
    assert history.state().anchor.run_id == first.run_id
    assert failures(judge(edited(retrained(3)), model={})) == ["embedding_drift"]
