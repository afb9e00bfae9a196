"""Shards and the pod that judges after them, each run as its Job would run it."""

import json
import os
import shutil
from collections import Counter
from itertools import count

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from defectgate_api.order import BAD_PART, EXIT_TRY_AGAIN, ORDER_VARIABLE, RunOrder, ShardOrder
from defectgate_api.parsing import parse_spec
from defectgate_api.transport import decode
from defectgate_operator.kube.manifests import merged
from defectgate_runner import job
from defectgate_runner.backends.protocol import PROBE_BATCHES
from defectgate_runner.data.labelled import LabelledImage
from defectgate_runner.request import RunRequest
from defectgate_runner.shards import folder, writing
from defectgate_runner.store.history import History
from defectgate_runner.store.opening import open_store
from tests.support import surveys
from tests.support.fake_backend import FakeNetwork
from tests.support.gate import (
    assert_same,
    fine_tune,
    head_only,
    install_pipeline,
    members,
    reseeded,
    retrained,
    swap_crack_and_spalling,
    write_images,
)


class Run:
    """One run of a test. Each has a model name of its own, so that none is compared with another."""

    numbers = count()

    def __init__(self, root, monkeypatch, shards, spec):
        self._root, self._monkeypatch, self.id = root, monkeypatch, f"run-{next(self.numbers)}"
        self.spec = json.loads(json.dumps({"modelName": self.id} | spec, default=str))
        self.shards = shards and ShardOrder(count=shards, test="survey")
        self.parts = root / "store/cluster/ml/parts/survey" / self.id

    def _pod(self, purpose, **fields):
        answer = self._root / "answer"
        place = {"scope": "cluster/ml", "allowed_paths": [str(self._root.parent)], "answer_path": str(answer)}
        order = RunOrder(purpose=purpose, run_id=self.id, spec=self.spec, shards=self.shards, **place, **fields)
        self._monkeypatch.setenv(ORDER_VARIABLE, order.to_variable())
        self.code = job.main()
        return decode(answer.read_text())

    def shard(self, index):
        self._monkeypatch.setenv("JOB_COMPLETION_INDEX", str(index))
        return self._pod("embed")

    def embed(self):
        for index in range(self.shards.count if self.shards else 0):
            answer = self.shard(index)
            if self.code:
                self.shards = self.shards.model_copy(update={"error": answer.error})
                break
        return self

    def judge(self, *, may_be_retried=True):
        self.verdict = self._pod("judge", may_be_retried=may_be_retried)
        request = RunRequest(parse_spec(self.spec), scope="cluster/ml")
        return History(open_store(request), request).report(self.id)

    def pack(self, index):
        return min((self.parts / str(index) / "packs").iterdir())

    def manifest(self, index):
        return self.parts / str(index) / "manifest.json.gz"


@pytest.fixture
def new_run(subject, images, tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "PACK_TILES", 10)

    def make(shards, checkpoint=None, **fields):
        spec = {
            "checkpoint": {"uri": checkpoint or subject.checkpoint},
            "dataset": {"uri": images},
            "store": {"uri": tmp_path / "store"},
            "profile": "quick",
            "runner": {"gpus": 0},
        }
        spec |= {"model": subject.spec, "baseline": {"mode": "auto"}}
        return Run(tmp_path, monkeypatch, shards, merged(spec, fields))

    return make


@pytest.fixture
def passes(monkeypatch):
    """Counts the images that go through the fake backbone."""
    counted, embed = Counter(), FakeNetwork.embed

    def counting(self, images, **form):
        counted["images"] += len(images)
        return embed(self, images, **form)

    monkeypatch.setattr(FakeNetwork, "embed", counting)
    return counted


def both(new_run, shards, *arguments, **fields):
    sharded = new_run(shards, *arguments, **fields).embed().judge()
    # On another channel, which shares no cached embeddings.
    assert_same(sharded, new_run(None, *arguments, **merged(fields, {"baseline": {"channel": "single"}})).judge())
    return sharded


def assert_refused(run, cause):
    report = run.judge()
    assert (report.gate_result, report.error.reason, report.error.retryable) == ("ERROR", BAD_PART, True)
    assert cause in report.error.detail


def files_in(path):
    return sorted(each for each in path.rglob("*") if each.is_file())


@pytest.mark.fake_backend
def test_the_verdict_and_metrics_are_those_of_one_pod(new_run, images, other_images, tmp_path):
    report = both(new_run, 3, profile="smoke", dataset={"uri": images, "unlabelled": {"uri": other_images}})
    assert (report.gate_result, report.field_drift is not None) == ("PASS", True)
    assert any(note.startswith("3 shards scored 96 tiles") for note in report.notes)
    assert files_in(tmp_path / "store/cluster/ml/parts") == []


@pytest.mark.slow
@pytest.mark.fake_backend
def test_a_bad_head_fails_as_in_one_pod(new_run, edited):
    assert both(new_run, 2, edited(swap_crack_and_spalling)).gate_result == "FAIL"


def overflow(tensors):
    tensors["backbone.norm.weight"].fill_(3e38)


@pytest.mark.fake_backend
@pytest.mark.parametrize("damage", [overflow, lambda tensors: tensors["head.0.weight"].fill_(np.nan), None])
def test_a_broken_checkpoint_stops_the_shards_at_once_and_fails_for_its_own_cause(new_run, edited, damage, tmp_path):
    checkpoint = edited(damage) if damage else tmp_path / "absent.pt"
    run, single = new_run(2, checkpoint).embed(), new_run(None, checkpoint).judge()
    assert (run.code, run.parts.exists()) == (3, False)
    report = run.judge()
    assert (report.gate_result, report.summary) == ("FAIL", single.summary)
    assert_same(report, single)


@pytest.mark.slow
@pytest.mark.fake_backend
def test_an_image_that_a_shard_cannot_read_is_the_cause_of_the_error(new_run, images, tmp_path):
    own = shutil.copytree(images, tmp_path / "own")
    (own / "47.png").write_bytes((own / "47.png").read_bytes()[:60])
    report = new_run(2, dataset={"uri": own}).embed().judge()
    assert (report.error, report.error.retryable) == (new_run(None, dataset={"uri": own}).judge().error, False)
    assert "47.png" in report.error.detail


def flip_a_byte(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


@pytest.mark.fake_backend
@pytest.mark.parametrize(
    ("harm", "cause", "redone"),
    [
        (lambda run: shutil.rmtree(run.parts / "1"), "The part of shard 2 of 2 is missing", 24),
        (lambda run: run.pack(1).unlink(), "A pack of shard 2 of 2 is missing", 10),
        (lambda run: flip_a_byte(run.pack(1)), "A pack of shard 2 of 2 is damaged", 10),
        (lambda run: flip_a_byte(run.manifest(1)), "The part of shard 2 of 2 is damaged", 0),
        (lambda run: shutil.copy(run.manifest(0), run.manifest(1)), "another run or shard", 0),
    ],
)
def test_a_bad_part_is_no_pass_and_only_what_is_lost_is_redone(new_run, harm, cause, redone):
    run = new_run(2).embed()
    harm(run)
    assert_refused(run, cause)
    assert run.shard(0).note.endswith("ran 0 times.")
    assert int(run.shard(1).note.split()[-2]) in ({4, 10} if redone == 10 else {redone})
    assert run.judge().gate_result == "PASS"


@pytest.mark.fake_backend
def test_the_parts_of_another_run_are_refused(new_run):
    earlier, run = new_run(2).embed(), new_run(2)
    earlier.parts.rename(run.parts)
    assert_refused(run, "another run")


@pytest.mark.slow
@pytest.mark.fake_backend
def test_a_checkpoint_that_is_replaced_after_the_shards_is_not_judged_on_their_parts(new_run, edited):
    run = new_run(2, path := edited()).embed()
    shutil.copy(edited(fine_tune), path)
    assert_refused(run, "another checkpoint")
    assert_same(run.embed().judge(), new_run(None, path).judge())


@pytest.mark.slow
@pytest.mark.fake_backend
def test_an_image_that_is_replaced_after_the_shards_is_scored_again(new_run, images, other_images, tmp_path):
    own = shutil.copytree(images, tmp_path / "own")
    run = new_run(2, dataset={"uri": own}).embed()
    shutil.copy(other_images / "7.png", own / "7.png")
    assert_refused(run, "7.png was added or changed")
    assert_same(run.embed().judge(), new_run(None, dataset={"uri": own}).judge())


@pytest.mark.slow
@pytest.mark.fake_backend
@pytest.mark.parametrize(("error", "is_used"), [(1e-5, True), (1e-2, False)])
def test_a_shards_device_may_differ_by_rounding_alone(new_run, monkeypatch, error, is_used):
    run, embed = new_run(2), FakeNetwork.embed
    run.shard(0)
    monkeypatch.setattr(FakeNetwork, "embed", lambda *given, **form: embed(*given, **form) * np.float32(1 + error))
    run.shard(1)
    monkeypatch.setattr(FakeNetwork, "embed", embed)
    if not is_used:
        assert_refused(run, "The device of shard 2 of 2")
        run.embed()
    assert run.judge().gate_result == "PASS"


@pytest.mark.slow
@pytest.mark.fake_backend
def test_a_model_that_does_not_repeat_itself_fails_for_that(new_run, monkeypatch):
    embed, chance = FakeNetwork.embed, np.random.default_rng(0)

    def noisy(*given, **form):
        rows = embed(*given, **form)
        return rows + chance.normal(size=rows.shape).astype(np.float32)

    monkeypatch.setattr(FakeNetwork, "embed", noisy)
    report, single = new_run(2).embed().judge(), new_run(None).judge()
    assert (report.gate_result, report.summary.partition(":")[0]) == ("FAIL", single.summary.partition(":")[0])


@pytest.mark.slow
@pytest.mark.fake_backend
def test_members_and_healthy_retrains_are_scored_by_the_shards(new_run, edited, other_images, passes):
    ensemble = members(edited(reseeded(1), head_only), edited(reseeded(2), fine_tune))
    healthy = [{"uri": edited(retrained(1), head_only)}, {"uri": edited(retrained(2), fine_tune)}]
    fields = {"ensemble": ensemble, "baseline": {"healthy": healthy}, "dataset": {"unlabelled": {"uri": other_images}}}
    run = new_run(2, **fields).embed()
    passes.clear()
    report, in_judge = run.judge(), passes.pop("images")
    assert_same(report, new_run(None, **fields).judge())
    # Three backbones on the 48 labelled tiles, and the two that are no member's on the 48 unlabelled ones.
    # Only the judging pod probes the retrain's backbone, to compare its device with the shards'.
    assert passes["images"] - in_judge == 5 * 48 - sum(map(len, PROBE_BATCHES))


@pytest.mark.slow
@pytest.mark.fake_backend
def test_a_broken_member_is_left_to_the_judging_pod(new_run, tmp_path):
    assert both(new_run, 2, ensemble=members(tmp_path / "absent.pt")).gate_result == "FAIL"


@pytest.fixture
def survey(tmp_path):
    frames = {f"{name}_{copy}": boxes for name, boxes in surveys.SURVEY.items() for copy in range(3)}
    surveys.masks_by_ending(tmp_path / "survey", frames)
    return {"uri": tmp_path / "survey", "tileSize": surveys.TILE, "names": {"spalling": ["pothole"]}}


@pytest.mark.slow
@pytest.mark.fake_backend
@pytest.mark.parametrize("shards", [3, 14])
def test_a_survey_is_shared_out_by_frames_even_if_some_shards_get_none(new_run, survey, shards):
    excused = ["corrosion", "efflorescence", "exposed_rebar"]
    assert both(new_run, shards, dataset=survey | {"excuse": excused}).metrics


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(st.integers(1, 9), min_size=1, max_size=20), st.integers(2, 30))
def test_shares_cover_each_tile_once_keep_frames_whole_and_are_even(sizes, shards):
    images = [LabelledImage(f"{at}#{n}", str(at), {}, "") for at, size in enumerate(sizes) for n in range(size)]
    shares = [writing.share_of(images, index, shards) for index in range(shards)]
    assert [image for share in shares for image in share] == images
    assert sum(len({image.location for image in share}) for share in shares) == len(sizes)
    assert max(map(len, shares)) <= len(images) / shards + max(sizes)


@pytest.mark.slow
@pytest.mark.fake_backend
def test_a_profile_that_samples_has_only_its_sample_scored(new_run, monkeypatch):
    monkeypatch.setattr("defectgate_runner.data.sampling.TILES", 40)
    assert any(note.startswith("2 shards scored 40 tiles") for note in both(new_run, 2).notes)


@pytest.mark.fake_backend
def test_parts_stay_for_a_retry_and_go_with_their_run(new_run, tmp_path):
    superseded = new_run(2).embed()
    abandoned, live = (tmp_path / "store/cluster/ml/parts" / name / "run/0/pack" for name in ("gone", "other"))
    for path in (abandoned, live):
        surveys.save(path, "")
    os.utime(abandoned, (0, abandoned.stat().st_mtime - folder.KEPT_SECONDS - 1))
    run = new_run(2)
    run.shard(0)
    assert files_in(superseded.parts) == []
    assert_refused(run, "missing")
    assert files_in(run.parts)
    run.judge(may_be_retried=False)
    assert files_in(tmp_path / "store/cluster/ml/parts") == [live]


@pytest.mark.fake_backend
def test_a_shard_asks_for_another_try_after_a_temporary_fault(new_run, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    run = new_run(2)
    assert (run.shard(0).error.reason, run.code) == ("StoreUnavailable", EXIT_TRY_AGAIN)


@pytest.mark.slow
@pytest.mark.fake_backend
def test_an_onnx_checkpoint_is_sharded_too(new_run, subject, tmp_path):
    from tests.support.exports import FakeModel, export

    report = both(new_run, 2, export(FakeModel(subject.checkpoint), tmp_path / "model.onnx"))
    assert (report.gate_result, "2 shards scored 48 tiles" in " ".join(report.notes)) == ("PASS", True)


def test_real_weights_with_trained_blocks_give_the_same_metrics(new_run):
    assert both(new_run, 2, model={"trainedBlocks": 2}).gate_result == "PASS"


def test_a_teams_own_model_is_sharded_too(new_run, subject, other_images, tmp_path, monkeypatch):
    install_pipeline(tmp_path, monkeypatch)
    fields = {"dataset": {"unlabelled": {"uri": other_images}}, "baseline": {"healthy": [{"uri": subject.checkpoint}]}}
    report = both(new_run, 2, model={"code": "runway"}, **fields)
    assert (report.gate_result, "2 shards scored 96 tiles" in " ".join(report.notes)) == ("PASS", True)


@pytest.mark.slow
@pytest.mark.fake_backend
def test_on_s3_each_file_is_downloaded_by_one_shard_and_few_by_the_judge(new_run, minio, tmp_path, monkeypatch):
    from defectgate_runner.data.labelled.s3_prefix import S3Prefix

    bucket, fetched, images = minio.bucket(), Counter(), write_images(tmp_path / "set", 240, 1, fake=True)
    for path in images.iterdir():
        minio.client.put_object(Bucket=bucket, Key=f"set/{path.name}", Body=path.read_bytes())
    for name in ("_download", "read"):
        real = getattr(S3Prefix, name)
        monkeypatch.setattr(S3Prefix, name, lambda tree, file, real=real: fetched.update([file]) or real(tree, file))
    fields = {"dataset": {"uri": f"s3://{bucket}/set/labels.csv"}, "store": {"uri": f"s3://{bucket}/store"}}
    run = new_run(3, **fields).embed()
    assert fetched.pop("labels.csv") == 3
    assert (len(fetched), set(fetched.values())) == (240, {1})

    minio.client.put_object(Bucket=bucket, Key="set/7.png", Body=(images / "8.png").read_bytes())
    assert_refused(run, f"s3://{bucket}/set/7.png was added or changed")
    fetched.clear()
    run.embed()
    assert 0 < len(fetched.keys() - {"labels.csv"}) <= writing.PACK_TILES
    fetched.clear()
    report = run.judge()
    assert len(fetched) < 120
    assert_same(report, new_run(None, **fields).judge())
    assert "Contents" not in minio.client.list_objects_v2(Bucket=bucket, Prefix="store/cluster/ml/parts/")


@pytest.mark.slow
@pytest.mark.fake_backend
def test_the_command_line_judges_a_manifest_with_shards_in_one_process(run, images):
    finished = run(dataset={"uri": images}, runner={"shards": 4}, baseline={"mode": "auto"})
    assert (finished.code, finished.report.inference.tiles >= 48) == (0, True)
