import hashlib
import shutil

import numpy as np
import pytest
from PIL import Image

from defectgate_api.parsing import parse_spec
from defectgate_runner.checks import judgement
from defectgate_runner.checks.leakage import LEAKAGE
from defectgate_runner.checks.rulebook import rulebook
from defectgate_runner.data.labelled import LabelledSet, read_labelled
from defectgate_runner.data.labelled.s3_prefix import S3Prefix
from defectgate_runner.errors import CannotJudge
from defectgate_runner.evidence.container import Evidence
from defectgate_runner.evidence.context import Context
from defectgate_runner.evidence.splits import copies, fingerprints
from defectgate_runner.progress import silent
from defectgate_runner.request import RunRequest
from defectgate_runner.store.folder import FolderBlobs


def write_split(folder, seed, count=12):
    """Textures under one lamp and one striped sensor. The files count from 00000.png, and all have one size."""
    folder.mkdir()
    rng, shared = np.random.default_rng(seed), np.linspace(60, 160, 96)[:, None] + np.tile([0, 0, 0, 30], 24)
    for number in range(count):
        texture = Image.fromarray(rng.integers(0, 40, (32, 32), np.uint8)).resize((96, 96))
        Image.fromarray((shared + np.array(texture)).astype(np.uint8)).save(
            folder / f"{number:05}.png", compress_level=0
        )
    rows = "".join(f"{number:05}.png,{number % 2},{seed * 10_000 + number}\n" for number in range(count))
    (folder / "labels.csv").write_text(f"path,crack,frame\n{rows}")
    return folder


@pytest.fixture
def test_set(tmp_path):
    return write_split(tmp_path / "test", seed=1)


@pytest.fixture
def training_set(tmp_path):
    return write_split(tmp_path / "train", seed=2)


@pytest.fixture
def leakage(tmp_path, test_set):
    def judge(text=None, *, listed="train/labels.csv", uri="test", profile="smoke", store=None):
        if text is not None:
            listed = "list.csv"
            (tmp_path / listed).write_text(text)
        dataset = {"uri": uri} | ({"trainingList": {"uri": listed}} if listed else {})
        request = RunRequest(parse_spec({"checkpoint": {"uri": "-"}, "dataset": dataset, "profile": profile}), tmp_path)
        labelled = read_labelled(uri, ["crack"], request, tmp_path)
        evidence = Evidence({Context: Context(request, tmp_path, silent, store), LabelledSet: labelled})
        outcome = next(judgement.judge(rulebook(request.spec, [LEAKAGE]), evidence.get)).outcome
        return f"{outcome.status}: {outcome.detail}"

    return judge


@pytest.fixture
def small_sample(monkeypatch):
    monkeypatch.setattr(copies, "SAMPLE_IMAGES", 2)


def test_two_splits_may_have_the_same_file_names(leakage, training_set):
    assert leakage() == "PASS: the splits share nothing by image, frame"


@pytest.mark.parametrize("number", range(0, 12, 3))
def test_one_renamed_copy_is_found_outside_the_decoded_sample(leakage, test_set, training_set, small_sample, number):
    shutil.copy(test_set / f"{number:05}.png", training_set / "00007.png")
    assert leakage() == f"FAIL: in both splits, by image: {number:05}.png (a copy of 00007.png)"


@pytest.mark.parametrize("path", ["test/00003.png", ".\\test\\00003.png", "{test_set}/00003.png", "00003.png"])
def test_the_same_file_is_found_under_another_path(leakage, test_set, path):
    assert leakage(f"path\n{path.format(test_set=test_set)}\n").startswith("FAIL: in both splits, by image: 00003.png")


@pytest.mark.parametrize(("name", "size"), [("x.jpg", 96), ("x.bmp", 96), ("x.webp", 96), ("x.png", 64)])
def test_a_copy_in_another_format_or_size_is_found(leakage, test_set, tmp_path, name, size):
    Image.open(test_set / "00003.png").convert("RGB").resize((size, size)).save(tmp_path / name)
    assert leakage(f"path\n{name}\n") == f"FAIL: in both splits, by image: 00003.png (a copy of {name})"


def test_only_new_images_are_decoded_again_and_a_new_copy_is_still_found(
    leakage, test_set, training_set, tmp_path, monkeypatch
):
    store, decoded, decode = FolderBlobs(tmp_path / "store"), [], fingerprints._pixels
    Image.new("L", (96, 96), 90).save(training_set / "00001.png")
    first = leakage(store=store)
    monkeypatch.setattr(fingerprints, "_pixels", lambda content: decoded.append(content) or decode(content))
    assert (leakage(store=store), first[:4], len(decoded)) == (first, "PASS", 1)  # the probe
    Image.open(test_set / "00003.png").resize((80, 80)).save(training_set / "00005.png")
    assert "00003.png (a copy of 00005.png)" in leakage(store=store)
    assert "00003.png (a copy of 00005.png)" in leakage(store=store)
    assert len(decoded) == 4


def test_a_pass_says_how_far_the_search_for_re_encoded_copies_went(leakage, training_set, small_sample):
    assert "re-encoded copies between 2 of 12 test images and 2 of 12 training images" in leakage()
    assert leakage(profile="full") == "PASS: the splits share nothing by image, frame"


def test_black_padding_in_both_splits_is_no_leak(leakage, test_set, training_set):
    for folder in (test_set, training_set):
        Image.new("RGB", (96, 96)).save(folder / "00000.png")
    assert leakage().startswith("PASS")


@pytest.mark.parametrize(
    "frame", ["10009.0", "010009", "1.0009e+04", "10009.JPG", '"10009,0"', '"10,009"', "10\xa0009", "\uff110009"]
)
def test_a_frame_is_the_same_however_its_number_was_written(leakage, frame):
    assert leakage(f"path,frame\nx.png,{frame}\n") == "FAIL: in both splits, by frame: 10009"


def test_frames_are_compared_with_frames_where_the_set_also_has_groups(leakage, test_set):
    (test_set / "labels.csv").write_text("path,crack,group,frame\n00000.png,1,north,7\n")
    assert leakage("frame\n7\n") == "FAIL: in both splits, by frame: 7"


def test_a_training_image_that_cannot_be_read_never_passes_unmentioned(leakage, tmp_path):
    (tmp_path / "pointer.png").write_text("version 1\noid sha256:0\n")
    for name in ("gone.png", "pointer.png"):
        with pytest.raises(CannotJudge, match=f"1 of the 1 training images cannot be read, such as {name}"):
            leakage(f"path\n{name}\n")
        assert leakage(f"path,frame\n{name},10009.5\n") == (
            "PASS: the splits share nothing by frame; "
            f"1 of the 1 training images cannot be read, such as {name}, so their content was not compared"
        )


def test_digests_stand_in_for_images_that_are_out_of_reach(leakage, test_set):
    digest = hashlib.sha256((test_set / "00005.png").read_bytes()).hexdigest()
    assert leakage(f"path,sha256\ngone.png,{digest.upper()}\n") == "FAIL: in both splits, by image: 00005.png"
    assert leakage(f"path,sha256\n00005.png,{'0' * 64}\n").startswith("PASS: the splits share nothing by image")


@pytest.mark.parametrize(
    ("row", "outcome"),
    [
        ("00001.png,1,f2", "PASS"),
        ("00001.png,1,f1", "FAIL: in both splits, by frame: f1"),
        ("00000.png,1,f2", "FAIL: in both splits, by image: 00000.png"),
    ],
)
def test_the_sets_own_train_rows_are_compared_without_a_list(leakage, test_set, row, outcome):
    assert leakage(listed=None).startswith("SKIP")
    (test_set / "labels.csv").write_text(f"path,crack,frame,runway,split\n00000.png,1,f1,09,test\n{row},09,train\n")
    assert leakage(listed=None).startswith(outcome)


def test_a_training_list_with_a_split_column_lists_only_its_train_rows(leakage, training_set):
    assert leakage("path,split\ntest/00000.png,test\ntrain/00000.png,train\n").startswith("PASS")


@pytest.mark.slow
@pytest.mark.parametrize("etags_are_md5", [True, False])
def test_on_s3_the_listing_spares_the_downloads(
    leakage, minio, test_set, training_set, small_sample, monkeypatch, etags_are_md5
):
    bucket, reads, read, look_up = minio.bucket(), [], S3Prefix.read, S3Prefix.look_up
    for path in [*test_set.iterdir(), *training_set.iterdir()]:
        minio.client.upload_file(str(path), bucket, f"{path.parent.name}/{path.name}")

    def as_if_encrypted(tree, names):
        """Under SSE-KMS, which this server lacks, an ETag looks like an MD5 and is none."""
        etag = lambda name: hashlib.md5(tree.describe(name).encode()).hexdigest()  # noqa: E731
        return {name: file._replace(etag=etag(name)) for name, file in look_up(tree, names).items()}

    monkeypatch.setattr(S3Prefix, "read", lambda tree, name: (reads.append(name), read(tree, name))[1])
    monkeypatch.setattr(S3Prefix, "look_up", look_up if etags_are_md5 else as_if_encrypted)
    uris = {"uri": f"s3://{bucket}/test", "listed": f"s3://{bucket}/train/labels.csv"}
    assert leakage(**uris).startswith("PASS")
    assert len(reads) == (4 if etags_are_md5 else 24)
    minio.client.upload_file(str(test_set / "00004.png"), bucket, "train/00009.png")
    assert leakage(**uris) == "FAIL: in both splits, by image: 00004.png (a copy of 00009.png)"
