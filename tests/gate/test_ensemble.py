from functools import partial

import pandas as pd
import pytest
import torch
from typer.testing import CliRunner

from defectgate_runner.cli import app
from defectgate_runner.cli.common import manifest_text
from defectgate_runner.data.probes import PROBE_COUNT
from tests.support.gate import failures, fine_tune, swap_crack_and_spalling


@pytest.fixture
def judge(judge, images):
    return partial(judge, profile="quick", dataset={"uri": str(images)})


def head_only(tensors):
    for key in [key for key in tensors if key.startswith("backbone.")]:
        del tensors[key]


def reseeded(seed):
    noise = torch.randn(5, 256, generator=torch.Generator().manual_seed(seed))
    return lambda tensors: tensors["head.2.weight"].add_(0.01 * noise)


def members(*paths):
    return {"members": [{"uri": str(path)} for path in paths]}


def test_members_on_the_same_backbone_share_its_pass(judge, edited):
    alone = judge(ensemble={})
    assert alone.assertions["calibration_error"].status == "PASS"
    assert alone.assertions["ensemble_distinct"].status == "SKIP"

    ensemble = members(edited(reseeded(1), head_only), edited(reseeded(2)))
    report = judge(ensemble=ensemble | {"targetRecall": 0.8})
    assert report.gate_result == "PASS"
    assert report.inference.tiles == alone.inference.tiles
    assert report.assertions["ensemble_distinct"].status == "PASS"
    assert report.uncertainty.recommendation.recall_lower_bound >= 0.8
    assert report.metrics["defect_recall"] == report.uncertainty.operating.recall
    for single, together in zip(report.uncertainty.single, report.uncertainty.ensemble, strict=True):
        assert together.recall >= single.recall
        assert together.automation_rate <= single.automation_rate


@pytest.mark.slow
def test_a_member_with_its_own_backbone_gets_its_own_pass(judge, edited):
    report = judge(ensemble={"members": [{"uri": str(edited(fine_tune))}, {"uri": str(edited()), "imageSize": 126}]})
    assert report.gate_result == "PASS"
    assert report.inference.tiles == judge().inference.tiles + 2 * (48 + PROBE_COUNT)


@pytest.mark.parametrize(
    ("edit", "check"),
    [
        (lambda tensors: tensors["head.0.bias"][0].fill_(torch.nan), "weights_finite"),
        (swap_crack_and_spalling, "class_order"),
    ],
)
def test_one_broken_member_blocks_by_name(judge, edited, edit, check):
    broken = edited(edit, head_only)
    report = judge(ensemble=members(edited(reseeded(1), head_only), broken), gate={"maxCritical": 9})
    assert (report.gate_result, failures(report)) == ("FAIL", ["ensemble_members"])
    assert f"{broken}: {check}" in report.summary


def test_analyze_applies_the_rule_that_was_judged_and_the_table_checks_know_it(
    judge, edited, small_model, images, tmp_path
):
    def analyze(ensemble):
        spec = {"checkpoint": {"uri": str(small_model.checkpoint)}, "model": small_model.spec, "ensemble": ensemble}
        (tmp_path / "gate.yaml").write_text(manifest_text("a", spec))
        arguments = ["analyze", images, "-f", tmp_path / "gate.yaml", "-o", tmp_path / "tiles.parquet"]
        return CliRunner().invoke(app, list(map(str, arguments)))

    member = {"uri": str(edited(reseeded(1), head_only))}
    assert "temperature" in str(analyze({"members": [member]}).exception)
    ensemble = {"temperature": 1.5, "members": [member | {"temperature": 0.8}], "threshold": 0.6}
    assert analyze(ensemble).exit_code == 0

    table, report = (
        pd.read_parquet(tmp_path / "tiles.parquet"),
        judge(ensemble=ensemble, analysis={"uri": "tiles.parquet"}),
    )
    assert 0 < report.metrics["automation_rate"] == pytest.approx(1 - table.tile_needs_review.mean())
    assert report.metrics["uncertainty"] == pytest.approx(table.tile_uncertainty.mean(), abs=1e-4)
    assert {report.assertions[name].status for name in ("tile_review_consistent", "unexpected_columns")} == {"PASS"}
    table.assign(tile_needs_review=0).to_parquet(tmp_path / "tiles.parquet")
    assert failures(judge(ensemble=ensemble, analysis={"uri": "tiles.parquet"})) == ["tile_review_consistent"]


def test_a_copy_is_reported_and_a_floor_is_enforced(judge, edited):
    report = judge(ensemble=members(edited(head_only)), gate={"overrides": {"automation_rate": {"min": 0.9}}})
    assert "repeats" in report.assertions["ensemble_distinct"].detail
    assert (report.gate_result, failures(report)) == ("FAIL", ["automation_rate"])
