import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from defectgate_runner.backends import cache, cache_area, input_keys
from defectgate_runner.backends.backbone import Backbone
from defectgate_runner.data.labelled import sets
from defectgate_runner.data.probes import PROBE_COUNT
from defectgate_runner.request import RunRequest
from defectgate_runner.store.folder import FolderBlobs
from tests.support.fake_backend import FakeNetwork
from tests.support.gate import failures, retrained, spec_of

WITNESSES = 2  # the probes that every run computes
PROBES = np.ones((7, 2, 4), np.float32)
ENTRY = {b"k" * 32: np.full((2, 4), 3, np.float32)}


@pytest.fixture
def judge(judge, images):
    return partial(
        judge, profile="quick", dataset={"uri": str(images)}, store={"uri": "store"}, baseline={"mode": "none"}
    )


def open_cache(folder, probes=PROBES, **fields):
    area = cache_area.CacheArea(FolderBlobs(folder), RunRequest(spec_of(**fields)))
    return cache.EmbeddingCache(area, "network", "fp32", probes)


def found(folder, keys=ENTRY, **fields):
    return {key for pack in open_cache(folder, **fields).read(keys) for key in pack}


def test_only_a_change_that_can_move_an_embedding_is_a_miss(judge, edited):
    cold, warm = judge(), judge()
    assert cold.inference.computed == cold.inference.tiles == 3 * 48 + PROBE_COUNT  # as declared, BGR, unnormalised
    assert warm.inference.computed == WITNESSES
    assert warm.metrics == cold.metrics
    assert judge(edited(retrained(1))).inference.computed == WITNESSES
    one_weight = edited(lambda tensors: tensors["backbone.blocks.4.mlp.fc1.weight"][0, 0].add_(1e-4))
    assert judge(one_weight).inference == cold.inference
    assert judge(model={"mean": [0.48, 0.456, 0.406]}).inference == cold.inference
    resized_otherwise = judge(model={"interpolation": "bilinear"})
    assert (resized_otherwise.inference, resized_otherwise.notes) == (cold.inference, cold.notes)


def test_a_device_that_computes_differently_does_not_hide_behind_the_cache(judge, monkeypatch):
    assert judge().gate_result == "PASS"
    embed = Backbone.embed
    monkeypatch.setattr(Backbone, "embed", lambda *arguments, **options: -embed(*arguments, **options))
    report = judge()
    assert report.gate_result == "FAIL"
    assert "computed again" in report.notes[0]


def test_a_device_that_fails_only_on_larger_batches_adds_nothing_to_the_cache(judge, other_images, monkeypatch):
    embed = Backbone.embed
    with monkeypatch.context() as faulty:
        faulty.setattr(Backbone, "embed", lambda self, batch, **how: embed(self, batch, **how) * (len(batch) < 3))
        assert "deterministic" in failures(judge())
    assert judge().gate_result == "PASS"

    monkeypatch.setattr(Backbone, "embed", lambda self, batch, **how: embed(self, batch, **how) * (len(batch) < 3))
    error = judge(dataset={"uri": str(other_images)}).error
    assert (error.reason, error.retryable) == ("DeviceUnsteady", True)


def test_a_device_that_has_become_unsteady_fails_a_run_that_is_wholly_cached(judge, monkeypatch):
    judge()
    embed = Backbone.embed
    monkeypatch.setattr(Backbone, "embed", lambda self, batch, **how: embed(self, batch, **how) * (len(batch) > 1))
    assert "deterministic" in failures(judge())


def test_unchanged_images_are_not_decoded_again(judge, images, tmp_path, monkeypatch):
    copied = shutil.copytree(images, tmp_path / "copied")
    judge(profile="smoke")
    decoded, read = [], sets.read_image
    monkeypatch.setattr(sets, "read_image", lambda path: decoded.append(path) or read(path))
    monkeypatch.setattr("defectgate_runner.report.evaluation.thumbnail", lambda *_: "")
    assert judge(profile="smoke", dataset={"uri": str(copied)}).inference.computed == WITNESSES
    assert len(decoded) == 0

    edited = min(copied.rglob("*.png"))
    Image.open(edited).rotate(180).save(edited)
    assert judge(dataset={"uri": str(copied)}).inference.computed == 3 + PROBE_COUNT
    assert set(decoded) == {edited}


def test_other_code_for_decoding_is_a_miss(judge, monkeypatch):
    cold = judge()
    monkeypatch.setattr(input_keys, "_digest_of_code", lambda: "a later release")
    assert judge().inference == cold.inference


def test_an_image_that_changes_after_it_was_hashed_is_not_cached_under_that_digest(
    judge, images, tmp_path, monkeypatch
):
    copied, read = shutil.copytree(images, tmp_path / "copied"), sets.read_image

    def overwritten_first(path):
        Image.open(path).rotate(180).save(path)
        return read(path)

    with monkeypatch.context() as writer:
        writer.setattr(sets, "read_image", overwritten_first)
        assert judge(dataset={"uri": str(copied)}).error.reason == "DatasetChanged"
    assert judge().inference.computed == 3 * 48 + PROBE_COUNT


@pytest.mark.parametrize("kind", ["packs", "index"])
@pytest.mark.parametrize("damage", [lambda path: path.write_bytes(path.read_bytes()[:-1] + b"!"), Path.unlink])
def test_a_damaged_entry_is_a_miss_until_it_is_written_again(tmp_path, kind, damage):
    open_cache(tmp_path).write(ENTRY)
    assert found(tmp_path) == ENTRY.keys()
    damage(*tmp_path.glob(f"**/{kind}/*"))
    assert found(tmp_path) == set()
    open_cache(tmp_path).write(ENTRY)
    assert found(tmp_path) == ENTRY.keys()


def test_only_the_packs_that_hold_a_wanted_input_are_read(tmp_path):
    open_cache(tmp_path).write(ENTRY)
    open_cache(tmp_path).write({b"r" * 32: PROBES[0]})
    assert found(tmp_path) == ENTRY.keys()


def test_a_branch_reads_a_releases_entries_and_not_the_reverse(tmp_path):
    branch = {"source": {"branch": "feature"}}
    open_cache(tmp_path, **branch).write(ENTRY)
    assert found(tmp_path) == set()
    open_cache(tmp_path).write({b"r" * 32: PROBES[0]})
    assert len(found(tmp_path, [*ENTRY, b"r" * 32], **branch)) == 2


def test_the_oldest_entries_make_room(tmp_path, monkeypatch):
    monkeypatch.setattr(cache_area, "MAX_BYTES", 2000)
    for number in range(12):
        open_cache(tmp_path).write({bytes([number]) * 32: PROBES[0]})
    assert 0 < sum(path.stat().st_size for path in tmp_path.rglob("*") if path.is_file()) <= 2000


def test_a_set_that_is_larger_than_the_cache_keeps_the_part_that_fits(tmp_path, monkeypatch):
    monkeypatch.setattr(cache_area, "MAX_BYTES", 100_000)
    monkeypatch.setattr(cache, "PACK_BYTES", 20_000)
    entries, hits = {bytes([number]) * 32: np.full(1000, number, np.float32) for number in range(60)}, []
    for _ in range(3):
        opened = open_cache(tmp_path)
        hits.append({key for pack in opened.read(entries) for key in pack})
        opened.write({key: entries[key] for key in entries if key not in hits[-1]})
    assert len(hits[1]) >= 20
    assert hits[2] == hits[1]


@pytest.mark.fake_backend
def test_a_batch_that_does_not_fit_the_gpu_is_halved_until_it_does(judge, monkeypatch):
    """No GPU runs here, so the fake backbone raises PyTorch's error in its place."""
    healthy, embed, sizes = judge(), FakeNetwork.embed, []

    def with_room_for(count):
        def limited(self, images, **options):
            sizes.append(len(images))
            if len(images) > count:
                raise torch.OutOfMemoryError("CUDA out of memory.")
            return embed(self, images, **options)

        monkeypatch.setattr(FakeNetwork, "embed", limited)
        return judge()

    assert with_room_for(5).metrics == pytest.approx(healthy.metrics)
    assert len([size for size in sizes if size > 5]) <= 4
    error = with_room_for(0).error
    assert (error.reason, error.retryable) == ("GpuUnusable", True)
