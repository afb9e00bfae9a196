import hashlib
import itertools
from collections import Counter
from unittest import mock

import numpy as np
import pytest

from defectgate_api.spec.model import DEFECTS
from defectgate_runner.data import synthetic
from defectgate_runner.data.probes import probe_images
from defectgate_runner.data.rescaling import rescale
from defectgate_runner.data.selection import spread_sample
from defectgate_runner.data.synthetic import scene
from defectgate_runner.data.synthetic.canvas import TILE_SIDE
from defectgate_runner.data.synthetic.scene import Scene
from defectgate_runner.data.synthetic.sets import suite, training_tiles
from defectgate_runner.metrics.regions import regions
from defectgate_runner.metrics.tile_table import TileTable
from tests.support.gate import SUITE

PINNED = {
    "2": [
        (119.03, 20.2),
        (118.91, 29.06),
        (116.2, 34.12),
        (105.21, 18.23),
        (145.55, 16.42),
        (74.95, 20.12),
        (50.93, 11.87),
        (117.47, 23.34),
        (117.92, 26.12),
    ]
}
SPANNING = [("spalling", "high", 2), *((name, "medium", 1) for name in DEFECTS if name != "spalling")]


def fingerprint():
    """Means and deviations, since the last bit of a blur differs between processors."""
    loaders = [SUITE.core[:36], SUITE.core[36:], *SUITE.variants.values()]
    images = [np.stack([each.load() for each in group])[:, 60:160, 60:160] for group in loaders]
    return np.array([(each.mean(), each.std(axis=(1, 2)).mean()) for each in images])


def test_the_tiles_change_only_with_their_version():
    assert fingerprint() == pytest.approx(np.array(PINNED[synthetic.VERSION]), abs=0.02)


def test_the_probes_never_change():
    assert hashlib.sha256(np.stack(probe_images())).hexdigest()[:16] == "e3ee3dd07ee79f55"


def test_each_tile_holds_at_most_one_defect_and_some_regions_span_tiles():
    assert Counter(sum(tile.labels.values()) for tile in SUITE.core) == {1: 80, 0: 28}
    cells = TileTable(SUITE.core).cells
    for name in DEFECTS:
        truth = np.array([tile.labels[name] for tile in SUITE.core])
        sizes = np.bincount(regions(cells[truth]))
        assert len(sizes) == 12
        assert max(sizes) > 1


def test_every_tile_of_a_region_shows_its_defect():
    for seed, (name, severity, rows) in itertools.product(range(3), SPANNING):
        damaged = Scene((2, seed), "concrete", name, severity, columns=2, rows=rows)
        with mock.patch.dict(scene._DEFECT_PAINTERS, {name: lambda *_: None}):
            intact = scene._render.__wrapped__(damaged)
        changed = np.abs(scene._render(damaged).astype(int) - intact).max(axis=2) > 25
        shares = changed.reshape(rows, TILE_SIDE, 2, TILE_SIDE).mean(axis=(1, 3))
        assert shares.min() > (0.005 if name == "crack" else 0.02), (name, seed)


def test_training_tiles_are_never_the_suites():
    tested = {tile.load().tobytes() for tile in SUITE.core}
    assert not tested & {tile.load().tobytes() for seed in (0, 1) for tile in training_tiles(DEFECTS, 36, seed)}


def test_a_model_with_fewer_classes_is_not_shown_the_others():
    tiles = suite(["crack"], "quick").core
    assert Counter(tile.labels["crack"] for tile in tiles) == {True: 14, False: 28}


def test_a_sample_keeps_the_rare_labels():
    tiles = [tile for tile in suite(DEFECTS, "full").core if not tile.labels["crack"] or tile.place.frame < 5]
    assert sum(tiles[index].labels["crack"] for index in spread_sample(tiles, 60)) == 6


def test_a_closer_view_keeps_a_defect_in_the_corner():
    image = np.full((100, 100, 3), 150, np.uint8)
    image[80:95, 5:20] = 0
    assert (rescale(image, 0.5) == 0).sum() == (image == 0).sum()
