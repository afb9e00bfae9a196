"""Each resample gives what the tiles that it keeps would give alone."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from defectgate_api.spec.model import ModelSpec
from defectgate_runner.data.tiles import GridCell, Tile
from defectgate_runner.metrics import resamples
from defectgate_runner.metrics.intervals import intervals, region_intervals
from defectgate_runner.metrics.noise import Jackknife
from defectgate_runner.metrics.regions import RegionMatches
from defectgate_runner.metrics.scores import Scores
from defectgate_runner.metrics.summary import summarise, tile_metrics
from defectgate_runner.metrics.tile_table import TileTable

MODEL = ModelSpec(output="sigmoid", classes=["crack"])


def survey(seed, frames, *, weighted=False):
    random = np.random.default_rng(seed)
    truth = random.random((frames, 5, 5)) < 0.3
    tiles = [
        Tile(
            str(at),
            None,
            {"crack": None if random.random() < 0.1 else truth[at]},
            f"frame {at[0]}",
            place=GridCell(*at),
            weight=random.uniform(1, 9) if weighted else 1,
        )
        for at in np.ndindex(truth.shape)
    ]
    return Scores(MODEL, random.normal(0.3 + 0.4 * truth, 0.2).round(1).reshape(-1, 1), tiles, MODEL.classes)


@settings(max_examples=10)
@given(st.integers(0, 2**32), st.sampled_from([7, 2**20]))
def test_a_resample_has_the_metrics_of_the_tiles_that_it_keeps(seed, values_at_once):
    scores = survey(seed, 6, weighted=True)
    rows = Jackknife(scores).resamples
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(resamples, "_VALUES_AT_ONCE", values_at_once)
        together = tile_metrics(scores, rows) | RegionMatches(scores).resampled(rows)
    assert rows.rows == 7
    for row in range(rows.rows):
        kept = scores.only(np.flatnonzero(rows.left_out_of != row))
        alone = summarise(kept)
        del alone["prediction_entropy"]
        assert {name: values[row] for name, values in together.items()} == pytest.approx(alone)


def test_a_class_that_one_group_holds_alone_scores_nothing_without_that_group():
    scores = survey(0, 4, weighted=True)
    tiles = [tile if tile.place.frame == 2 else replace(tile, labels={"crack": False}) for tile in scores.tiles]
    scores = replace(scores, tiles=tiles)
    metrics = tile_metrics(scores, Jackknife(scores).resamples)
    assert [metrics[f"class_crack_{kind}"][3] for kind in ("ap", "f1", "recall")] == [0, 0, 0]


def test_intervals_hold_no_matrix_of_groups_by_tiles(monkeypatch):
    monkeypatch.setattr(resamples, "_VALUES_AT_ONCE", 2**14)
    scores = survey(0, 400)
    intervals(survey(0, 2))
    tracemalloc.start()
    assert intervals(scores) | region_intervals(scores)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 400 * len(scores.tiles)


def test_a_frame_that_is_listed_twice_has_the_same_regions():
    scores = survey(1, 3)
    assert RegionMatches(scores.only([*range(75), *range(25)])).metrics() == RegionMatches(scores).metrics()


def test_a_table_made_from_others_has_the_columns_of_its_own_tiles():
    table = survey(2, 12, weighted=True).table
    derived = table.only(np.array([290, 3, 60, 61])).followed_by(table[100:130])
    fresh = TileTable(derived)
    for column in ("groups", "weights", "cells", "holds_a_defect"):
        assert getattr(derived, column).tolist() == getattr(fresh, column).tolist()
    assert derived.labels(["crack"]).tolist() == fresh.labels(["crack"]).tolist()
