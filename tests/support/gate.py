"""Builders for evidence, and short ways to read a report."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from defectgate_api.parsing import parse_spec
from defectgate_api.spec.model import DEFECTS, ModelSpec
from defectgate_runner.checks.judgement import judge
from defectgate_runner.checks.registry import BUILT_IN
from defectgate_runner.checks.rulebook import rulebook
from defectgate_runner.data.synthetic.sets import suite, training_tiles
from defectgate_runner.diagnosis import diagnose
from defectgate_runner.evidence.container import Evidence
from defectgate_runner.metrics.scores import Scores, label_matrix

SUITE = suite(DEFECTS, "smoke")
EXAMPLE_PIPELINE = (Path(__file__).parents[2] / "examples/own_code/runway_pipeline.py").read_text()

# Leaves the comparison with earlier models as the only thing that can block.
NO_FLOORS = {
    "maxWarnings": 99,
    "overrides": {name: {"severity": "info"} for name in ("class_spalling_detected", "class_coverage")},
}


def spec_of(**fields):
    return parse_spec({"checkpoint": {"uri": "model.pt"}} | fields)


def perfect_scores(tiles=SUITE.core, confidence=0.95):
    model = ModelSpec(output="sigmoid")
    outputs = np.where(label_matrix(tiles, model.defects) == 1, confidence, 0.01).astype(np.float32)
    return Scores(model, outputs, tiles, model.defects)


def changed(scores, name, value, where=lambda tile: True):
    """The scores with one class's output set to `value` on the chosen tiles."""
    outputs = scores.probabilities.copy()
    outputs[[bool(where(tile)) for tile in scores.tiles], scores.model.classes.index(name)] = value
    return replace(scores, probabilities=outputs)


def failures(report, *severities):
    wanted = severities or ("fatal", "critical")
    return [name for name, finding in report.findings() if finding.severity in wanted]


def write_images(folder, count, seed, classes=DEFECTS, *, fake=False):
    """A label file over generated images, standing in for a team's photographs. Three images make a frame."""
    from tests.support.fake_backend import pixels_of

    folder.mkdir(parents=True, exist_ok=True)
    lines = [",".join(["path", "frame", *classes])]
    for number, tile in enumerate(training_tiles(classes, count, seed)):
        Image.fromarray(pixels_of(tile, seed) if fake else tile.load()).save(folder / f"{number}.png", compress_level=0)
        labels = (str(int(tile.labels[name])) for name in classes)
        lines.append(",".join([f"{number}.png", f"s{seed}f{number // 3}", *labels]))
    (folder / "labels.csv").write_text("\n".join(lines) + "\n")
    return folder


def swap_crack_and_spalling(tensors):
    for key in ("head.2.weight", "head.2.bias"):
        tensors[key] = tensors[key][[1, 0, 2, 3, 4]]


def retrained(step):
    """An edit that gives other weights of the same quality."""
    return lambda tensors: tensors["head.2.bias"].add_(step / 64)


def fine_tune(tensors):
    """Moves the embeddings clearly, and leaves the head working."""
    tensors["backbone.norm.weight"].mul_(1.1)


def head_only(tensors):
    for key in [key for key in tensors if key.startswith("backbone.")]:
        del tensors[key]


def reseeded(seed):
    import torch

    noise = torch.randn(5, 256, generator=torch.Generator().manual_seed(seed))
    return lambda tensors: tensors["head.2.weight"].add_(0.01 * noise)


def members(*paths):
    return {"members": [{"uri": str(path)} for path in paths]}


def actions(history):
    return [state.action for state in history.audit_trail()]


def verdict_of(check_id, evidence, **fields):
    """One built-in check's assertion on the given evidence, after diagnosis."""
    rules = rulebook(spec_of(**fields), BUILT_IN)
    one = replace(rules, clauses=[clause for clause in rules.clauses if clause.id == check_id])
    source = Evidence({type(each): each for each in evidence}).get
    return diagnose(list(judge(one, source)), source)[check_id]


def assert_same(sharded, single):
    def findings(report):
        return {name: (each.status, each.severity) for name, each in report.assertions.items()}

    def metrics(report):
        return {name: value for name, value in report.metrics.items() if "latency" not in name}

    assert (sharded.gate_result, sharded.error, findings(sharded)) == (
        single.gate_result,
        single.error,
        findings(single),
    )
    assert metrics(sharded) == pytest.approx(metrics(single), abs=1e-5)
    assert sharded.model_sha256 == single.model_sha256


def install_pipeline(folder, monkeypatch, source=EXAMPLE_PIPELINE):
    """As pip would, under the name runway."""
    (folder / "runway_pipeline.py").write_text(source)
    (info := folder / "runway_pipeline-1.0.dist-info").mkdir(exist_ok=True)
    (info / "METADATA").write_text("Name: runway-pipeline\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[defectgate.pipelines]\nrunway = runway_pipeline\n")
    monkeypatch.syspath_prepend(folder)
    sys.modules.pop("runway_pipeline", None)
