"""The short cuts that large sets need give what the long way gives."""

from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from defectgate_runner.analysis.sidecar import matching, read_sidecar
from defectgate_runner.data.labelled import read_labelled
from defectgate_runner.data.labelled.annotations import sidecars
from defectgate_runner.data.labelled.annotations.shapes import Shape, Shapes, bitmap
from defectgate_runner.data.labelled.trees import Folder
from defectgate_runner.data.tiling import Grid
from defectgate_runner.errors import CannotJudge
from defectgate_runner.evidence.splits import fingerprints
from defectgate_runner.progress import silent
from defectgate_runner.request import RunRequest
from defectgate_runner.threads import in_threads
from tests.support.gate import spec_of
from tests.support.surveys import save


@given(st.integers(1, 40), st.integers(1, 40), st.integers(1, 50), st.sampled_from([0, 0.05, 0.5, 1]))
def test_a_shape_covers_as_many_pixels_of_each_tile_as_its_mask_has_there(width, height, tile_size, share):
    marked, grid = np.random.default_rng(width).random((height, width)) < share, Grid(width, height, tile_size)
    covered = Shapes("", "", [Shape("crack", "", lambda _: bitmap(marked))]).cover(grid)["crack"]
    assert covered.tolist() == [marked[top:bottom, left:right].sum() for left, top, right, bottom in grid.boxes]


@pytest.mark.parametrize("changed", [slice(0, None), slice(0, 420), slice(420, None)])
def test_screening_misses_no_copy_wherever_it_differs(changed, monkeypatch):
    monkeypatch.setattr(fingerprints, "_BLOCK", 64)
    random = np.random.default_rng(0)
    originals = random.choice(np.array([-1, 1], np.int8), (200, 961))
    copies = originals.copy()
    for flips, copy in enumerate(copies):
        copy[random.permutation(np.arange(961)[changed])[:flips]] *= -1
    wanted, among = ({str(at): row for at, row in enumerate(side)} for side in (copies, originals))
    # With 144 of 961 signs flipped, the likeness is 0.7003.
    assert fingerprints.same_pictures(wanted, among, silent) == {str(at): str(at) for at in range(145)}


@pytest.mark.parametrize("name", ["images/link.png", "images/away/secret.png", "images/../../secret.png"])
@pytest.mark.parametrize("archive", [True, False])
def test_a_folder_that_was_resolved_before_lets_no_path_out(tmp_path, name, archive):
    (images := tmp_path / "set/images").mkdir(parents=True)
    for path in (images / "a.png", tmp_path / "secret.png"):
        path.write_bytes(b"x")
    (images / "link.png").symlink_to(tmp_path / "secret.png")
    (images / "away").symlink_to(tmp_path)
    request = None if archive else RunRequest(spec_of(), tmp_path, confined_to=(images.parent,))
    tree = Folder(images.parent, "set", request)
    assert list(tree.look_up(["images/a.png", name])) == ["images/a.png"]
    with pytest.raises(CannotJudge, match="outside"):
        tree.read(name)


def test_a_label_file_finds_its_frame_without_trying_those_of_other_flights(tmp_path, monkeypatch):
    for flight in range(30):
        save(tmp_path / f"flight{flight}/0001.jpg", np.zeros((32, 32, 3), np.uint8))
        shape = {"label": "crack", "points": [[0, 0], [9, 9]], "shape_type": "rectangle"}
        save(tmp_path / f"flight{flight}/0001.json", {"shapes": [shape] * (flight % 2)})
    tried = Mock(wraps=sidecars.neutral_folders)
    monkeypatch.setattr(sidecars, "neutral_folders", tried)
    spec = spec_of(dataset={"uri": ".", "tileSize": 32})
    images = read_labelled(spec.dataset, ["crack"], RunRequest(spec, tmp_path), tmp_path).images
    assert {image.frame_path for image in images if image.labels["crack"]} == {
        f"flight{flight}/0001.jpg" for flight in range(1, 30, 2)
    }
    assert tried.call_count <= 2 * 30


def test_a_sidecars_row_finds_its_frame_without_trying_those_of_other_flights(tmp_path, monkeypatch):
    frames = {name: tmp_path / name for name in (f"flight{flight}/images/0001.jpg" for flight in range(30))}
    save(tmp_path / "positions.csv", "path,lat,lon\n" + "".join(f"{name},{at},8\n" for at, name in enumerate(frames)))
    tried = Mock(wraps=matching._match)
    monkeypatch.setattr(matching, "_match", tried)
    rows = read_sidecar(tmp_path / "positions.csv", frames)
    assert [rows[name].latitude for name in frames] == list(range(30))
    assert tried.call_count == 30


def test_threads_keep_the_order_and_work_only_a_little_ahead():
    items = iter(range(1000))
    results = in_threads(str, items, threads=2)
    assert next(results) == "0"
    assert next(items) < 20
    assert list(in_threads(str, range(50))) == list(map(str, range(50)))
