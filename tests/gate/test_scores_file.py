"""`run --scores`."""

import csv
import io
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score, f1_score

from defectgate_runner.data.tiles import Cut
from defectgate_runner.report.scores import scores_file
from defectgate_runner.report.spreadsheet import csv_bytes
from tests.support.gate import SUITE, perfect_scores, swap_crack_and_spalling

pytestmark = pytest.mark.fake_backend

SCORES = ("--scores", "scores.csv")


def test_the_file_reproduces_the_metrics_of_the_model_and_the_baseline(run, edited, images):
    dataset = {"uri": images}
    first = run(None, "--start", *SCORES, dataset=dataset)
    assert "scores.csv holds the scores of 48 tiles." in first.out
    assert pd.read_csv("scores.csv").baseline_score_crack.isna().all()
    report = run(edited(swap_crack_and_spalling), *SCORES, dataset=dataset).report
    rows = pd.read_csv("scores.csv")
    assert report.gate_result == "FAIL"
    assert set(rows.tile) == {path.name for path in images.glob("*.png")}
    for prefix, metrics in (("", report.metrics), ("baseline_", report.baseline.baseline.metrics)):
        ap = average_precision_score(rows.label_crack, rows[f"{prefix}score_crack"])
        f1 = f1_score(rows.label_crack, rows[f"{prefix}flagged_crack"])
        assert (ap, f1) == pytest.approx((metrics["class_crack_ap"], metrics["class_crack_f1"]))


def test_a_sampled_tile_has_its_box_slices_and_weight_and_the_note_says_so(monkeypatch):
    monkeypatch.setattr("defectgate_runner.report.scores._ROWS_AT_ONCE", 1)
    tile = SUITE.core[0]
    cut, unknown = Cut("a.jpg", 1, 0, 224, 0, 224, 200), {**tile.labels, "crack": None}
    tiles = [replace(tile, cut=cut, slices={"site": "Tromsø"}, weight=4.5, labels=unknown), replace(tile, weight=1.5)]
    scores = perfect_scores(tiles)
    file = scores_file(scores, replace(scores, classes=["spalling"]))
    first, second = csv.DictReader(io.StringIO(file.content.decode("utf-8-sig")))
    wanted = ("frame", "left", "height", "slice_site", "weight", "label_crack", "score_crack", "baseline_score_crack")
    assert [first[name] for name in wanted] == ["a.jpg", "224", "200", "Tromsø", "4.5", "", "0.01", ""]
    assert (second["frame"], second["slice_site"]) == ("", "")
    assert np.float32(first["baseline_score_spalling"]) == scores.of_class("spalling")[1][0]
    assert file.content.startswith(b"\xef\xbb\xbf")
    assert "a sample" in file.holds


@pytest.mark.parametrize(
    "text", ["=1+1", " +1+1", "-1+1", "@A1", "\t=1", "a\r=1", "a\n=1", "a;=1", 'a;"=1";b', "-1;=1"]
)
@pytest.mark.parametrize("separator", ",;")
def test_no_cell_is_a_formula_whichever_separator_the_spreadsheet_expects(text, separator):
    (row,) = csv.reader(io.StringIO(csv_bytes([[text, "a,b", text]]).decode()), delimiter=separator)
    assert not [cell for cell in row if cell.lstrip(' "').startswith(tuple("=+-@"))]


def test_numbers_and_ordinary_names_are_left_alone():
    assert csv_bytes([[-1.5, "-5", "09-27", "a=b.png", None]]) == b"-1.5,-5,09-27,a=b.png,\r\n"


def test_an_earlier_file_outlives_neither_a_usage_error_nor_a_run_that_scores_nothing(run, tmp_path):
    path = tmp_path / "scores.csv"
    assert run(None, "--start", *SCORES).code == 0
    pd.read_csv(path).to_csv(path, sep=";", index=False, quoting=csv.QUOTE_ALL, encoding="utf-8-sig")
    assert (run(None, "--nonsense", *SCORES).code, path.exists()) == (2, False)
    path.write_text("tile,score\n")
    finished = run(tmp_path / "absent.pt", *SCORES)
    assert (finished.code, path.exists(), "scores.csv was not written" in finished.out) == (1, False, True)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_file_that_cannot_be_written_stops_a_pass(run, history):
    finished = run(None, "--start", "--scores", "/dev/full")
    assert (finished.code, finished.report.error.reason, history.state()) == (3, "ReportNotWritten", None)
    assert "holds the scores" not in finished.out


@pytest.mark.parametrize("uri", ["set", "set/labels.csv"])
def test_the_label_file_is_never_overwritten(run, images, tmp_path, uri):
    labels = shutil.copytree(images, tmp_path / "set") / "labels.csv"
    assert run(None, "--start", "--scores", labels, dataset={"uri": uri}).code == 2
    assert labels.read_text() == (images / "labels.csv").read_text()
