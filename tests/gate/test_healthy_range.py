"""A team whose retrains differ a little, with few labels and many unlabelled images."""

import csv
import re
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from defectgate_runner.checkpoint.layout import whole_checkpoint
from tests.support.fake_backend import SIDE
from tests.support.gate import failures

pytestmark = pytest.mark.fake_backend

CLASSES = ["crack", "spalling"]
MODEL = {"classes": CLASSES, "output": "sigmoid", "hidden": []}
# Each class brightens two columns of pixels. Healthy heads read only the first, so there is room to improve.
COLUMNS = {"crack": (0, 2), "spalling": (1, 3)}
# Further columns give away the labels of the labelled images, as if a model had learnt those by heart.
GIVEAWAYS, SITE_MARK = (4, 5), 6


def write_survey(folder, count, seed, *, labelled):
    random, rows = np.random.default_rng(seed), []
    for number in range(count):
        labels = {name: int(random.random() < 0.3) for name in CLASSES}
        columns = random.normal(100, 25, SIDE)
        for name, own in COLUMNS.items():
            columns[list(own)] += 45 * labels[name]
        columns[list(GIVEAWAYS)] = [100 + labelled * 40 * (label - 0.5) for label in labels.values()]
        columns[SITE_MARK] = 100 + 50 * (number % 3 == 0)
        pixels = np.broadcast_to(columns.clip(0, 255).astype(np.uint8)[None, :, None], (SIDE, SIDE, 3))
        Image.fromarray(pixels.copy()).save(folder / f"{number}.bmp")
        rows.append({"path": f"{number}.bmp", "site": "nse"[number % 3], **labels})
    with (folder / "list.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, ["path", "site", *CLASSES * labelled], extrasaction="ignore")
        writer.writeheader()
        writer.writerows(rows)
    return {row["path"]: row for row in rows}


class Team:
    def __init__(self, folder):
        self.folder = folder
        for name in ("labelled", "unlabelled"):
            (folder / name).mkdir()
        write_survey(folder / "labelled", 120, 1, labelled=True)
        self.truth = write_survey(folder / "unlabelled", 400, 2, labelled=False)
        self.labelled = {"uri": str(folder / "labelled/list.csv")}
        self.dataset = self.labelled | {"unlabelled": {"uri": str(folder / "unlabelled/list.csv")}}
        self.healthy = [{"uri": str(self.head(seed))} for seed in range(8)]

    def head(self, seed, *, shift=0.0, noise=0.25, reads=(1, 0), by_heart=0.0, at_site=0.0):
        """`reads` weighs a class's two columns. `shift` and `at_site` move the crack's logit."""
        random = np.random.default_rng(seed)
        weight = np.zeros((2, SIDE))
        direction = random.normal(size=(2, SIDE - SITE_MARK - 1))
        weight[:, SITE_MARK + 1 :] = noise * direction / np.linalg.norm(direction, axis=1, keepdims=True)
        for row, own in enumerate(COLUMNS.values()):
            weight[row, list(own)] = reads
        weight[(0, 1), GIVEAWAYS], weight[0, SITE_MARK] = by_heart, at_site
        weight *= 4
        plain = (100 / 255 - 0.456) / 0.224
        bias = -plain * weight.sum(axis=1) - 2 * sum(reads) + random.normal(0, 0.04, 2) + [shift, 0]
        backbone = {"norm.weight": torch.ones(SIDE), "norm.bias": torch.zeros(SIDE)}
        head = {"0.weight": torch.tensor(weight).float(), "0.bias": torch.tensor(bias).float()}
        path = self.folder / f"head{len(list(self.folder.iterdir()))}.pt"
        torch.save(whole_checkpoint(backbone, head), path)
        return path

    def fill_in(self, label_file):
        rows = list(csv.DictReader(label_file.open()))
        lines = [";".join([row["path"], *(str(self.truth[row["cut_from"]][name]) for name in CLASSES)]) for row in rows]
        label_file.write_text("\n".join(["Labels of Monday", "", "path;crack;spalling", *lines]))


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    return Team(tmp_path_factory.mktemp("team"))


@pytest.fixture
def judge(judge, team):
    def run(checkpoint, *, healthy=team.healthy, dataset=team.dataset, baseline=None, **fields):
        baseline = (baseline or {}) | ({"healthy": healthy} if healthy else {})
        return judge(checkpoint, model=MODEL, profile="quick", dataset=dataset, baseline=baseline, **fields)

    return run


def label_file_of(report):
    return Path(re.search(r"\S+\.csv", report.assertions["healthy_range"].remediation)[0])


def test_a_retrain_is_in_the_range_and_gets_no_warning(judge, team):
    for seed in (20, 21):
        report = judge(team.head(seed))
        assert (report.gate_result, report.assertions["healthy_range"].status) == ("PASS", "PASS")
        assert failures(report, "warning") == []
    assert "9 healthy models on 520 tiles" in report.assertions["healthy_range"].detail


@pytest.mark.parametrize(
    ("fault", "named"),
    [
        ({"shift": -0.8}, "mean score for crack is"),
        # Its F1 on the labelled tiles happens to be a little higher.
        ({"shift": 0.55}, "mean score for crack is"),
        ({"noise": 0.7}, "its ranking of"),
        ({"at_site": -0.4}, "mean score for crack at site n"),
    ],
)
def test_a_moderate_fault_is_blocked_and_named(judge, team, fault, named):
    report = judge(team.head(21, **fault))
    assert failures(report) == ["healthy_range"]
    assert named in report.assertions["healthy_range"].detail


def test_the_labels_alone_would_pass_such_a_fault(judge, team):
    judge(team.head(20), healthy=None)
    assert judge(team.head(21, shift=-0.8), healthy=None).gate_result == "PASS"


@pytest.mark.slow
def test_past_baselines_make_a_range_with_no_set_up(judge, team):
    reports = [judge(team.head(seed), healthy=None) for seed in range(6)]
    assert [report.assertions["healthy_range"].status for report in reports] == ["SKIP"] * 5 + ["PASS"]
    assert failures(judge(team.head(20, noise=0.9), healthy=None))[-1] == "healthy_range"


@pytest.mark.slow
def test_a_baselines_members_count_too(judge, team):
    judge(team.head(20), healthy=None, ensemble={"members": team.healthy[:5]})
    assert "6 healthy models" in judge(team.head(21), healthy=None).assertions["healthy_range"].detail


@pytest.mark.slow
@pytest.mark.parametrize("declared", [True, False])
def test_slow_decay_neither_widens_nor_moves_the_range(judge, team, declared):
    fields = {"healthy": team.healthy if declared else None}
    fields["gate"] = {"overrides": {"metric_regression": {"severity": "info"}}}
    for step in range(14):
        report = judge(team.head(30 + step, shift=-0.08 * step), **fields)
        if report.gate_result != "PASS":
            break
    assert failures(report) == ["healthy_range"]
    assert 2 <= step <= 9


def test_a_better_model_passes_and_the_range_follows_it(judge, team, history):
    judge(team.head(20))
    better = judge(team.head(21, reads=(1, 0.5)))
    assert "the labels show that it is better" in better.assertions["healthy_range"].detail
    assert better.baseline.promoted
    successor = judge(team.head(22, reads=(1, 0.5)))
    assert "within the range of 1 healthy model " in successor.assertions["healthy_range"].detail
    assert "healthy_range" in failures(judge(team.head(23)))
    assert len(history.state().healthy.outgrown) == len(team.healthy)


@pytest.mark.slow
def test_filling_in_the_disputed_tiles_settles_the_next_run(judge, team):
    judge(team.head(20))
    # It is better on fresh tiles, and looks worse on the labelled ones.
    unlucky, worse = team.head(21, reads=(1, 0.7), by_heart=-0.6), team.head(22, shift=-1.6)
    for checkpoint, settled in ((worse, "FAIL"), (unlucky, "PASS")):
        label_file = label_file_of(judge(checkpoint))
        rows = list(csv.DictReader(label_file.open()))
        assert 10 <= len(rows) <= 40
        assert all(Image.open(label_file.parent / row["path"]).size == (SIDE, SIDE) for row in rows)
        lost, *kept = (label_file.parent / row["path"] for row in rows)
        lost.unlink()
        written = [picture.stat().st_mtime_ns for picture in kept]
        assert label_file_of(judge(checkpoint)) == label_file
        assert lost.exists()
        assert [picture.stat().st_mtime_ns for picture in kept] == written
        team.fill_in(label_file)
        filled, report = label_file.read_text(), judge(checkpoint)
        assert "by the labels of the disputed tiles" in report.assertions["healthy_range"].detail
        assert (report.gate_result, label_file.read_text()) == (settled, filled)


def test_the_disputed_tiles_can_go_to_another_folder(run, team, tmp_path):
    fields = {"model": MODEL, "dataset": team.dataset, "baseline": {"healthy": team.healthy}}
    finished = run(team.head(21, shift=-0.8), "--start", "--disputed", "to-label", **fields)
    assert finished.code == 1
    assert label_file_of(finished.report) in (tmp_path / "to-label").glob("*/labels-*.csv")


@pytest.mark.slow
def test_without_unlabelled_images_only_a_model_that_is_also_worse_blocks(judge, team, history):
    judge(team.head(20), dataset=team.labelled)
    assert failures(judge(team.head(21, shift=-1.9), dataset=team.labelled))[-1:] == ["healthy_range"]
    different = judge(team.head(22, shift=0.8), dataset=team.labelled)
    assert (different.gate_result, failures(different, "warning")) == ("PASS", ["healthy_range"])
    assert len(history.state().healthy.models) == 1


@pytest.mark.parametrize(("strength", "extras"), [(0.6, True), (0.9, False)])
@pytest.mark.slow
def test_a_model_that_has_learnt_the_test_tiles_does_not_become_the_bar(judge, team, history, strength, extras):
    fields = {} if extras else {"healthy": None, "dataset": team.labelled}
    first = judge(team.head(20), **fields)
    cheat = team.head(21, by_heart=strength)
    report = judge(cheat, **fields)
    assert (report.gate_result, failures(report, "warning")) == ("PASS", ["plausible_gain"])
    assert (report.baseline.promoted, history.state().baseline.run_id) == (False, first.run_id)
    assert judge(team.head(22), **fields).gate_result == "PASS"
    accept = {"accept": {"sha256": report.model_sha256, "reason": "examined"}}
    assert judge(cheat, baseline=accept, **fields).baseline.promoted


@pytest.mark.slow
def test_the_baseline_itself_and_a_rollback_need_no_range(judge, team):
    first = team.head(20)
    judge(first)
    judge(team.head(21, reads=(1, 0.5)))
    rollback = judge(first)
    assert (rollback.gate_result, rollback.assertions["healthy_range"].status) == ("PASS", "SKIP")


def test_a_healthy_model_that_cannot_be_used_is_an_error_and_no_verdict(judge, team):
    for bad in ("absent.pt", team.head(9, shift=np.nan)):
        report = judge(team.head(20), healthy=[*team.healthy, {"uri": str(bad)}])
        assert (report.error.reason, str(bad) in report.summary) == ("BadHealthyModel", True)
