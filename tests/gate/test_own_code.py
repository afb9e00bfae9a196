import pytest

from defectgate_api.parsing import SpecError
from tests.support.gate import EXAMPLE_PIPELINE as EXAMPLE
from tests.support.gate import failures, head_only, install_pipeline

pytestmark = pytest.mark.slow


@pytest.fixture
def judge_code(judge, images, tmp_path, monkeypatch):
    """Installs the example pipeline as pip would, with one piece of its text replaced, and judges through it."""

    def run(old="", new="", **fields):
        assert old in EXAMPLE
        install_pipeline(tmp_path, monkeypatch, EXAMPLE.replace(old, new, 1))
        return judge(**{"model": {"code": "runway"}, "dataset": {"uri": str(images)}, "profile": "quick"} | fields)

    return run


def test_the_example_agrees_with_the_built_in_model_and_is_never_cached(judge_code, judge, images):
    built_in = judge(dataset={"uri": str(images)}, profile="quick", baseline={"mode": "none"})
    first, second = judge_code(), judge_code()
    assert first.gate_result == second.gate_result == "PASS"
    assert first.metrics == pytest.approx(built_in.metrics, abs=1e-3)
    assert second.inference.computed == second.inference.tiles
    assert second.assertions["embedding_drift"].status == "PASS"
    assert "runway wrote" in first.assertions["tile_columns_exist"].detail


@pytest.mark.parametrize(
    ("old", "new", "check"),
    [
        ("self.head(self.backbone(batch))", "self.head(self.backbone(batch)).squeeze()", "forward_pass_shape"),
        (
            "self.head(self.backbone(batch))",
            "self.head(torch.dropout(self.backbone(batch), 0.3, True))",
            "deterministic",
        ),
        ("nn.Linear(256, 5)", "nn.Linear(256, 6)", "weight_shapes"),
        (")) / 255", "))", "preprocessing"),
        ("flagged.any(axis=1).sum()", "len(flagged)", "frame_count_consistent"),
    ],
)
def test_a_mistake_in_the_teams_code_is_blocked(judge_code, old, new, check):
    report = judge_code(old, new)
    assert (report.gate_result, failures(report)[0]) == ("FAIL", check)


@pytest.mark.parametrize("new", ["return 1 / 0", "raise SystemExit(0)", "return None"])
def test_code_that_breaks_is_an_error(judge_code, new):
    assert judge_code("return Inspector(model)", new).error.reason == "UserCodeFailed"


def test_only_registered_names_are_loaded(judge_code):
    with pytest.raises(SpecError, match="did you mean runway"):
        judge_code(model={"code": "runway_pipeline"})


PROPERTY = """
    @property
    def head(self):
        return {}

    def forward(self, batch: torch.Tensor) -> torch.Tensor:
        return self.classifier(self.backbone(batch))
"""


@pytest.mark.parametrize("head", ["self.classifier", "nn.Sequential(*self.classifier)"])
def test_a_head_may_be_a_property_and_come_without_its_backbone(judge_code, edited, head):
    forward = EXAMPLE[EXAMPLE.index("\n    def forward") : EXAMPLE.index("\n\ndef build_model")]
    old = EXAMPLE[EXAMPLE.index("        self.head =") : EXAMPLE.index(forward) + len(forward)]
    new = old.replace(forward, PROPERTY.format(head)).replace("self.head =", "self.classifier =")
    whole = judge_code(baseline={"mode": "none"})
    model = {"code": "runway", "backboneWeights": {"uri": "hf://timm/vit_small_patch14_dinov2.lvd142m"}}
    apart = judge_code(old, new, checkpoint=edited(head_only), model=model)
    assert (apart.gate_result, apart.assertions["head_trained"].status) == ("PASS", "PASS")
    assert apart.metrics == whole.metrics
