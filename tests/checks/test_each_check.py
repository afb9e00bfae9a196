"""Each check holds on healthy evidence and fails on the evidence of its own fault."""

from dataclasses import replace

import numpy as np
import pytest

from defectgate_api.spec.ensemble import EnsembleSpec
from defectgate_api.spec.model import ModelSpec
from defectgate_runner.checks.registry import BUILT_IN
from defectgate_runner.checks.table import TABLE
from defectgate_runner.evidence.votes import Vote, weigh
from defectgate_runner.facts.accuracy import Conditions, Quality, Shift, Uncompared
from defectgate_runner.facts.comparison import BackbonePrint, Comparison, Drift, Latency
from defectgate_runner.facts.conventions import (
    Convention,
    EmbeddingScale,
    OutputOrder,
    ReferenceFacts,
    ReferenceMisses,
    Trial,
    Trials,
)
from defectgate_runner.facts.description import Declaration, SelfDescription
from defectgate_runner.facts.ensemble import MemberFault, MemberRegression, MemberSoundness
from defectgate_runner.facts.files import Checksum, FileFacts, FileListing, LoadFacts
from defectgate_runner.facts.forward import ForwardFacts, InputFacts, OutputShapes
from defectgate_runner.facts.healthy import Gain, Standing
from defectgate_runner.facts.leakage import Overlap
from defectgate_runner.facts.served import ServedLoad, ServedScores, Suspect
from defectgate_runner.facts.slice_floors import SliceFloors, SliceReading
from defectgate_runner.facts.table import Recomputed, TableEvidence
from defectgate_runner.facts.weights import Departures, HeadLayer, Structure, TensorStats, TensorSurvey, WeightStats
from defectgate_runner.metrics.affinity import GainRatio
from defectgate_runner.metrics.disputes import Dispute
from defectgate_runner.metrics.field_drift import compare_field
from defectgate_runner.metrics.healthy import Cohort, HealthyRange
from defectgate_runner.metrics.tile_table import Slice
from tests.support.gate import SUITE, changed, perfect_scores, verdict_of

GOOD = perfect_scores()
NO_CRACKS = changed(GOOD, "crack", 0.001)
FILE = FileFacts("model.pt", size=9, checksums=(Checksum("MD5", "a", "a"),))
MATRIX = TensorStats("head.2.weight", "matrix", (5, 256), 0, largest=0.3, mean=0, std=0.05)
LAYERS = [HeadLayer(0, "linear", 8, 256), HeadLayer(2, "linear", 256, 5)]
SHAPE = Structure(ModelSpec(), {"backbone.a": (8,)}, {"backbone.a": (8,)}, LAYERS, 8)
ROWS = np.full((3, 5), 0.2, np.float32)
INPUTS = InputFacts(ModelSpec(), (1, 3, 224, 224), "fp32", -2, 2, 4)
PASS = ForwardFacts(ModelSpec(), ROWS, "head.0", ROWS)
PRINT = BackbonePrint(np.random.default_rng(0).normal(size=(7, 2, 64)), {"a": "1"})
KNOWN = ReferenceFacts(["a", "b", "c"], "fp32", ROWS, ROWS)
SOME_DEFECTS, SOME_INTACT = ((side & (np.cumsum(side) <= 6))[:, None] for side in (GOOD.defective, GOOD.intact))
TREND = dict.fromkeys(("macro_f1", "macro_ap"), (0.9, 0.91, 0.9, 0.91, 0.9))
DECLINE = [0.95, 0.94, 0.932, 0.92, 0.91]
TENSORS = ["patch_embed.proj.weight", "blocks.2.mlp.fc1.weight", "blocks.10.mlp.fc1.weight", "norm.weight"]


def unplaced(scores):
    return Quality(replace(scores, tiles=[replace(tile, place=None) for tile in scores.tiles]))


def synthetic(scores):
    return Quality(scores)


def conditions(core, **afters):
    core = replace(core, probabilities=core.probabilities * [[0.8 if t.severity == "low" else 1] for t in core.tiles])
    before = {name: core.only([each.original for each in variants]) for name, variants in SUITE.variants.items()}
    return Conditions(core, {name: Shift(each, afters.get(name, lambda s: s)(each)) for name, each in before.items()})


def dimmed(scores):
    return replace(scores, probabilities=scores.probabilities / 2)


def on(surface):
    return lambda tile: tile.surface == surface


def beside_retrains(scores):
    cohort = Cohort([replace(GOOD) for _ in range(5)], [0] * 5)
    healthy = HealthyRange(scores, cohort, cohort)
    return Standing(healthy, Dispute(healthy), {}, None, "accept it")


def compared(scores, trend=TREND):
    scores = replace(scores, tiles=[replace(tile, slices={"surface": tile.surface}) for tile in scores.tiles])
    return Comparison(scores, {"baseline": GOOD}, trend, "accept it")


def suspects(scores):
    return Trials([Trial(Convention("BGR input", "fix"), scores, GOOD)])


def responding(value, baseline=None, spread=0.001, scores=GOOD):
    """A trial whose labels favour neither convention."""
    blocks = len({tile.group for tile in GOOD.tiles})
    own = GainRatio(value, value + np.random.default_rng(0).normal(0, spread, blocks))
    earlier = None if baseline is None else GainRatio(baseline, np.full(blocks, baseline))
    return Trials([Trial(Convention("BGR input", "fix"), scores, scores, own, earlier)])


def votes(*shifts, temperature=None):
    """Members that are the good model with its logits moved."""
    logits = np.log(GOOD.probabilities / (1 - GOOD.probabilities))
    cast = [Vote(f"member{at}", "", temperature, logits + shift) for at, shift in enumerate(shifts)]
    return weigh(cast, GOOD, EnsembleSpec())


def departed(*distances):
    return Departures(TENSORS, 1 - np.eye(4) + np.diag(distances))


def weights(**changes):
    return WeightStats([replace(MATRIX, **changes)], [replace(MATRIX, **changes)])


def tabled(wrong=None, **faults):
    recomputed = {role: Recomputed(9, ["wrong"] * (role == wrong)) for role in ("tileFlag", "frameShare")}
    sound = TableEvidence("t", 9, {role: ["a"] for role in recomputed}, recomputed=recomputed)
    return replace(sound, **{"reviews": [], "unmatched_frames": []} | faults)


def stating(**settings):
    settings = {"classes": list(ModelSpec().classes), "resize": "stretch", "threshold": 0.5} | settings
    description = SelfDescription(settings, dict.fromkeys(settings, "a.json"))
    thresholds = dict.fromkeys(ModelSpec().defects, settings["threshold"])
    return Declaration(ModelSpec(threshold=0.5), description, settings["classes"], thresholds)


QUANTISED = ServedScores(GOOD, replace(GOOD, probabilities=GOOD.probabilities * 0.99), "int8", last_layer_error=0.29)
EXPLAINED = Suspect("swaps red and blue", "fix", [0], *[QUANTISED.served.probabilities[:1]] * 2)

HEALTHY = [
    beside_retrains(GOOD),
    Gain(0.78, 0.8, None, "accept it"),
    stating(),
    ServedLoad("model.onnx"),
    QUANTISED,
    FileListing([FILE]),
    LoadFacts(3),
    TensorSurvey([MATRIX]),
    SHAPE,
    weights(),
    INPUTS,
    OutputShapes(5, {1: (1, 5)}),
    PASS,
    departed(0.003, 0.003, 0.003, 0.003),
    Drift(PRINT, PRINT, ""),
    KNOWN,
    ReferenceMisses({Convention("BGR input", "fix"): ROWS + 0.5}),
    Overlap(["frame"], {}),
    suspects(GOOD),
    OutputOrder(GOOD),
    EmbeddingScale("none", 3, 0.07),
    synthetic(GOOD),
    Uncompared(unplaced(GOOD)),
    compared(GOOD),
    MemberSoundness(None),
    MemberRegression(None),
    tabled(),
    votes(0, 0.1 - 6 * SOME_DEFECTS + 7 * SOME_INTACT),
    conditions(GOOD),
    Latency(0.1, [0.1]),
    SliceFloors([SliceReading(Slice("site", "north"), "macro_f1", 0.7, 0.7)], []),
    compare_field(GOOD, GOOD, None, None),
]
SWAPPED = replace(GOOD, probabilities=GOOD.probabilities[:, [1, 0, 2, 3, 4]])

FAULTY = [
    ("slice_floors", SliceFloors([SliceReading(Slice("site", "north"), "macro_f1", 0.69, 0.7)], [])),
    ("lighting_sun", conditions(GOOD, sun=lambda scores: changed(scores, "crack", 0.95))),
    ("class_names", stating(classes=sorted(ModelSpec().classes))),
    ("stated_settings", stating(resize="crop")),
    ("stated_thresholds", stating(threshold=0.4)),
    ("checkpoint_file_exists", FileListing([replace(FILE, missing="gone")])),
    ("checkpoint_not_empty", FileListing([FILE, replace(FILE, size=0)])),
    ("checkpoint_checksum", FileListing([replace(FILE, checksums=(Checksum("MD5", "a", "b"),))])),
    ("checkpoint_loadable", LoadFacts(problem="truncated")),
    ("weights_finite", TensorSurvey([replace(MATRIX, not_finite=1)])),
    ("state_dict_keys", replace(SHAPE, actual={})),
    ("state_dict_keys", replace(SHAPE, actual=SHAPE.actual | {"extra": ()})),
    ("weight_shapes", replace(SHAPE, actual={"backbone.a": (9,)})),
    ("weight_shapes", replace(SHAPE, width=9)),
    ("head_architecture", replace(SHAPE, model=ModelSpec(hidden=[512, 128]))),
    ("head_architecture", replace(SHAPE, model=ModelSpec(norm="layer"))),
    ("head_architecture", replace(SHAPE, head=[LAYERS[0], replace(LAYERS[1], index=1)])),
    ("weight_range", weights(largest=11)),
    ("weight_range", weights(mean=2)),
    ("weight_range", weights(std=0)),
    ("weight_range", weights(role="scale", largest=0)),
    ("weight_range", weights(role="other", largest=1e6)),
    ("weight_range", replace(weights(), second_largest={MATRIX.name: 0.03})),
    ("head_trained", replace(weights(), twin_outputs=("crack", "spalling"))),
    ("head_trained", weights(std=0.0005)),
    ("head_trained", weights(largest=1 / 16, std=1 / 16 / 3**0.5)),
    ("head_trained", replace(weights(), dead_outputs=("crack",))),
    ("preprocessing", replace(INPUTS, span=0.02)),
    ("preprocessing", replace(INPUTS, lowest=0, highest=255)),
    ("forward_pass_shape", OutputShapes(5, {1: (5,)})),
    ("output_no_nan", replace(PASS, outputs=ROWS * np.nan)),
    ("output_no_inf", replace(PASS, outputs=ROWS * np.inf)),
    ("softmax_sum", replace(PASS, outputs=ROWS * 1.001)),
    ("deterministic", replace(PASS, repeats=ROWS * [[1], [1], [1.1]])),
    ("embedding_drift", Drift(replace(PRINT, probes=PRINT.probes[..., ::-1]), PRINT, "")),
    ("embedding_drift", Drift(replace(PRINT, probes=PRINT.probes * 1.05), PRINT, "")),
    ("embedding_drift", Drift(replace(PRINT, probes=PRINT.probes + 0.07), PRINT, "")),
    ("embedding_drift", Drift(replace(PRINT, probes=PRINT.probes[..., :32]), PRINT, "")),
    ("backbone_intact", departed(0, 0.5, 0, 0)),
    ("reference_outputs", replace(KNOWN, ours=ROWS + 0.03)),
    ("reference_outputs", replace(KNOWN, theirs=ROWS / 7e3, ours=ROWS / 7e2)),
    ("embedding_scale", EmbeddingScale("none", 90, 2)),
    ("embedding_scale", EmbeddingScale("l2", 0.07, 3)),
    ("split_leakage", Overlap(["frame"], {"frame": ["f1"]})),
    ("training_convention", suspects(NO_CRACKS)),
    ("training_convention", responding(0.05)),
    ("training_convention", responding(0.03, baseline=-0.08)),
    ("class_order", OutputOrder(SWAPPED)),
    ("prediction_entropy", synthetic(replace(GOOD, probabilities=0.2 + GOOD.probabilities / 100))),
    ("class_coverage", synthetic(NO_CRACKS)),
    ("intact_false_positives", synthetic(changed(GOOD, "crack", 0.6))),
    ("class_crack_above_chance", unplaced(NO_CRACKS)),
    ("class_crack_above_chance", unplaced(replace(GOOD, probabilities=GOOD.probabilities / 10))),
    ("class_crack_above_chance", unplaced(replace(GOOD, probabilities=0.6 + GOOD.probabilities / 10))),
    ("class_crack_detected", synthetic(changed(GOOD, "crack", 0.1, lambda tile: tile.severity != "low"))),
    ("background_confidence", synthetic(changed(GOOD, "crack", 0.3))),
    ("class_crack_ap50", synthetic(NO_CRACKS)),
    ("class_crack_ap", unplaced(NO_CRACKS)),
    ("ap50_95", synthetic(replace(GOOD, probabilities=GOOD.probabilities[::-1]))),
    ("ap_spread", synthetic(NO_CRACKS)),
    ("class_crack_f1", synthetic(NO_CRACKS)),
    ("macro_f1", synthetic(NO_CRACKS)),
    ("class_crack_balance", synthetic(changed(GOOD, "crack", 0.9, on("porous")))),
    ("metric_regression", compared(NO_CRACKS)),
    ("slice_regression", compared(changed(GOOD, "crack", 0.9, on("asphalt")))),
    ("healthy_range", beside_retrains(NO_CRACKS)),
    ("plausible_gain", Gain(0.78, 0.95, None, "accept it")),
    ("prediction_agreement", compared(SWAPPED)),
    ("metric_trend", compared(GOOD, TREND | {"macro_f1": DECLINE})),
    ("surface_asphalt", conditions(changed(GOOD, "spalling", 0, on("asphalt")))),
    ("surface_concrete", conditions(changed(GOOD, "exposed_rebar", 0, on("concrete")))),
    ("surface_composite", conditions(changed(GOOD, "crack", 0, on("composite")))),
    ("surface_composite", conditions(changed(GOOD, "crack", 0.9, on("composite")))),
    ("surface_porous", conditions(changed(GOOD, "spalling", 0.9, on("porous")))),
    ("lighting_sun", conditions(GOOD, sun=dimmed)),
    ("lighting_overcast", conditions(GOOD, overcast=dimmed)),
    ("lighting_haze", conditions(GOOD, haze=dimmed)),
    ("lighting_wet", conditions(GOOD, wet=lambda scores: changed(scores, "efflorescence", 0.9))),
    ("lighting_dusk", conditions(GOOD, dusk=dimmed)),
    ("scale_invariance", conditions(GOOD, scale_2x=lambda scores: changed(scores, "crack", 0))),
    ("severity_correlation", conditions(perfect_scores(confidence=0.85))),
    ("served_loadable", ServedLoad("model.onnx", "it is cut short")),
    ("served_matches", replace(QUANTISED, precision="fp32")),
    ("served_matches", replace(QUANTISED, last_layer_error=0.6)),
    ("served_matches", replace(QUANTISED, suspects=[EXPLAINED])),
    ("served_matches", replace(QUANTISED, served=replace(GOOD, probabilities=GOOD.probabilities[::-1]))),
    ("served_matches", replace(QUANTISED, served=changed(GOOD, "crack", np.nan))),
    ("served_quality", replace(QUANTISED, served=NO_CRACKS)),
    ("ensemble_members", MemberSoundness(MemberFault("member2.pt", "weights_finite: NaN", "Train it again."))),
    ("ensemble_regression", MemberRegression(MemberFault("member2.pt", "metric_regression: F1", "Train it again."))),
    ("minimum_quality", Uncompared(unplaced(changed(GOOD, "crack", 0.6)))),
    ("minimum_quality", Uncompared(unplaced(replace(GOOD, probabilities=GOOD.probabilities / 10)))),
    ("minimum_quality", Uncompared(unplaced(replace(GOOD, probabilities=GOOD.probabilities[::-1])))),
    ("ensemble_distinct", votes(0, 1, 0.001)),
    ("uncertainty_on_errors", votes(-9 * SOME_DEFECTS, np.where(SOME_DEFECTS, -9, 0.5))),
    ("calibration_error", votes(0, 1, temperature=10)),
    ("defect_recall", votes(-9 * SOME_DEFECTS)),
    ("automation_rate", votes(0, 9)),
    ("tile_review_consistent", tabled(reviews=["tile_needs_review is wrong in 1 of 9 rows"])),
    ("tile_flags_consistent", tabled("tileFlag")),
    ("frame_share_consistent", tabled("frameShare")),
    ("frame_rows_match", tabled(unmatched_frames=["a frame has no row"])),
    ("field_drift", compare_field(GOOD, changed(GOOD, "crack", 0.95), None, None)),
    ("latency", Latency(0.3, [0.1])),
]


def verdict_on(check_id, *evidence):
    floors = {"defect_recall": {"min": 0.95}, "automation_rate": {"min": 0.1}}
    return verdict_of(check_id, [*HEALTHY, *evidence], gate={"overrides": floors})


@pytest.mark.parametrize(("check_id", "evidence"), FAULTY, ids=[check_id for check_id, _ in FAULTY])
def test_the_check_tells_its_fault_from_health(check_id, evidence):
    assert verdict_on(check_id, *[unplaced(GOOD)] if check_id == "class_crack_ap" else []).status == "PASS"
    finding = verdict_on(check_id, evidence)
    assert finding.status == "FAIL", finding.detail
    assert finding.remediation


def test_every_check_has_a_failing_case():
    """The table's checks have theirs in tests/analysis."""
    families = [family for family in BUILT_IN if family is not TABLE]
    ids = {check.id.replace("<c>", "crack") for family in families for check in family.checks}
    assert ids == {check_id for check_id, _ in FAULTY}


@pytest.mark.parametrize(("lost", "severity"), [(1, "info"), (3, "info"), (5, "warning"), (12, "critical")])
def test_a_drop_counts_by_its_size_and_its_noise(lost, severity):
    missed = [tile.name for tile in GOOD.tiles if tile.labels["crack"]][:lost]
    finding = verdict_on("metric_regression", compared(changed(GOOD, "crack", 0.4, lambda t: t.name in missed)))
    assert (finding.status, finding.severity) == ("FAIL", severity)
    assert ("smallest drop" in finding.detail) == (severity != "critical")


def test_embeddings_of_another_shape_are_not_blamed_on_the_weights():
    finding = verdict_on("embedding_drift", Drift(replace(PRINT, probes=PRINT.probes[:, :1]), PRINT, ""))
    assert ("another shape" in finding.detail, "model.code" in finding.remediation) == (True, True)


def test_changed_flags_warn_only_if_they_are_changes_for_the_worse():
    assert verdict_on("prediction_agreement", compared(SWAPPED)).severity == "warning"
    assert verdict_on("prediction_agreement", Comparison(GOOD, {"baseline": SWAPPED}, TREND, "")).severity == "info"


@pytest.mark.parametrize(
    ("departures", "severity"),
    [
        (departed(0.5, 0, 0, 0), "critical"),
        (Departures(TENSORS, (1 - np.eye(4))[[0, 2, 1, 3]]), "critical"),
        (departed(0, 0, 0.5, 0), "info"),
        (departed(0, 0.5, 0.05, 0), "info"),
        (departed(0.02, 0.02, 0.01, 0), "info"),
        (replace(departed(0.5, 0, 0.5, 0), trained_blocks=1), "critical"),
    ],
)
def test_a_trained_backbone_is_told_from_a_damaged_one(departures, severity):
    finding = verdict_on("backbone_intact", departures)
    assert (finding.status, finding.severity) == ("FAIL", severity)


@pytest.mark.parametrize(
    "evidence",
    [
        responding(0.03),
        responding(0.05, spread=0.01),
        responding(0.1, baseline=0.09),
        responding(0, baseline=-0.3),
        responding(0.1, scores=replace(GOOD, probabilities=GOOD.probabilities[::-1])),
    ],
)
def test_a_gain_ratio_that_is_small_uncertain_shared_with_the_baseline_or_of_a_useless_head_passes(evidence):
    assert verdict_on("training_convention", evidence).status == "PASS"


@pytest.mark.parametrize(
    ("scores", "cause"),
    [
        (replace(GOOD, probabilities=1 - GOOD.probabilities), "inverted"),
        (replace(changed(NO_CRACKS, "spalling", 1), model=ModelSpec()), "spalling is flagged nearly everywhere"),
        (changed(NO_CRACKS, "spalling", 0), "different runs"),
        (replace(GOOD, probabilities=GOOD.probabilities / 10), "suppressed"),
        (NO_CRACKS, "has not learnt this class"),
    ],
)
def test_the_pattern_over_the_classes_names_the_cause(scores, cause):
    assert cause in verdict_on("class_crack_above_chance", synthetic(scores)).remediation


def test_a_class_that_is_flagged_on_half_of_the_other_tiles_blocks_though_its_f1_is_too_noisy_to_tell():
    cracked = [tile for tile in GOOD.tiles if tile.labels["crack"]]
    tiles = [replace(tile, group=f"c{cracked.index(tile) < 2}") if tile in cracked else tile for tile in GOOD.tiles]
    before = replace(GOOD, tiles=tiles, classes=["crack"])
    after = changed(before, "crack", 0.6, lambda tile: tile.place.frame % 2)
    finding = verdict_on("metric_regression", Comparison(after, {"baseline": before}, TREND, ""))
    assert (finding.severity, "class_crack_specificity dropped" in finding.detail) == ("critical", True)


def test_high_confidence_on_mild_defects_is_only_info():
    assert verdict_on("severity_correlation", Conditions(GOOD, conditions(GOOD).shifts)).severity == "info"


def test_a_softmax_that_flags_intact_pavement_is_told_why():
    scores = replace(changed(GOOD, "crack", 0.6), model=ModelSpec())
    assert "background class" in verdict_on("intact_false_positives", synthetic(scores)).remediation


@pytest.mark.parametrize("runways", [2, 3, 5])
@pytest.mark.parametrize("where", ["everywhere", "on one runway"])
def test_a_few_groups_do_not_excuse_a_large_drop_as_noise(runways, where):
    cracked = [tile.name for tile in GOOD.tiles if tile.labels["crack"]]
    lost = cracked[: 2 * len(cracked) // 3]
    tiles = [
        replace(tile, group=str(0 if where == "on one runway" and tile.name in lost else at % runways))
        for at, tile in enumerate(GOOD.tiles)
    ]
    before = replace(GOOD, tiles=tiles)
    after = changed(before, "crack", 0.4, lambda tile: tile.name in lost)
    finding = verdict_on("metric_regression", Comparison(after, {"baseline": before}, TREND, ""))
    assert (finding.severity, "beyond noise" in finding.detail) == ("critical", True)


def test_data_that_can_show_no_drop_at_all_puts_none_down_to_noise():
    cracked = [tile.name for tile in GOOD.tiles if tile.labels["crack"]]
    before = replace(changed(GOOD, "crack", 0.4, lambda tile: tile.name in cracked[2:]), classes=["crack"])
    after = changed(before, "crack", 0.4, lambda tile: tile.name == cracked[0])
    finding = verdict_on("metric_regression", Comparison(after, {"baseline": before}, TREND, ""))
    assert (finding.severity, "too little data" in finding.detail) == ("critical", True)
    unchanged = verdict_on("metric_regression", Comparison(before, {"baseline": before}, TREND, ""))
    assert unchanged.detail == "no metric dropped; there is too little data to show even a total loss of crack"


@pytest.mark.parametrize(
    ("check_id", "limits", "shown"),
    [
        ("prediction_entropy", {"max": 0.001}, "it must be under 0.001"),
        ("macro_f1", {"min": 1.00004}, "is 1; it must be above 1.00004"),
    ],
)
def test_a_limit_is_shown_with_the_digits_that_tell_it_from_the_value(check_id, limits, shown):
    assert shown in verdict_of(check_id, HEALTHY, gate={"overrides": {check_id: limits}}).detail


@pytest.mark.parametrize(("found", "kept", "severity"), [(14, 4, "critical"), (4, 3, "info"), (4, 1, "critical")])
def test_a_class_in_two_of_many_groups_cannot_collapse_within_noise(found, kept, severity):
    cracked = [tile.name for tile in GOOD.tiles if tile.labels["crack"]]
    tiles = [
        replace(tile, group=f"c{tile.name in cracked[:5]}") if tile.name in cracked else tile for tile in GOOD.tiles
    ]
    before = changed(replace(GOOD, tiles=tiles), "crack", 0.4, lambda tile: tile.name in cracked[found:])
    after = changed(before, "crack", 0.4, lambda tile: tile.name in cracked[kept:])
    assert verdict_on("metric_regression", Comparison(after, {"baseline": before}, TREND, "")).severity == severity


@pytest.mark.parametrize("theirs", [np.eye(5)[:3], (np.eye(5)[:3] * 0.9999 + 1e-5).round(4)])
def test_saturated_outputs_that_agree_prove_nothing(theirs):
    assert verdict_on("reference_outputs", replace(KNOWN, theirs=theirs, ours=theirs)).status == "SKIP"


@pytest.mark.parametrize("spoil", [np.float16, lambda outputs: outputs.round(3), lambda outputs: outputs.round(2)])
def test_a_file_that_is_rounded_or_in_half_precision_still_matches(spoil):
    ours = 1 / (1 + np.exp(np.random.default_rng(0).normal(0, 8, (200, 5))))
    facts = ReferenceFacts([""] * 200, "fp32", spoil(ours).astype(float), ours)
    assert verdict_on("reference_outputs", facts).status == "PASS"


def test_matching_reference_outputs_settle_the_scale():
    assert verdict_on("embedding_scale", EmbeddingScale("none", 90, 2, KNOWN)).status == "SKIP"


def test_on_own_images_surface_and_severity_are_judged_on_what_there_is_and_only_inform():
    tiles = [replace(tile, severity=tile.severity and "high") for tile in GOOD.tiles]
    cracks_only = changed(replace(GOOD, tiles=tiles, classes=["crack"]), "crack", 0.3)
    for check_id, detail in [("surface_concrete", "crack on concrete is 0"), ("severity_correlation", "high 0.30;")]:
        finding = verdict_of(check_id, [Conditions(cracks_only)], dataset={"uri": "images"})
        assert (finding.status, finding.severity) == ("FAIL", "info")
        assert detail in finding.detail
