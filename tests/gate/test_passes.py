"""How inputs get through a network."""

import threading
from functools import partial

import numpy as np
import pytest
import torch

from defectgate_api.spec.model import ModelSpec
from defectgate_runner.backends.onednn import fast_linear_layers
from defectgate_runner.backends.passes import LARGEST_BATCH, Passes
from tests.support.fake_backend import FAKE_MODEL, FakeNetwork


def passes(*, side_by_side=False):
    network = FakeNetwork({}, ModelSpec.model_validate(FAKE_MODEL))
    network.side_by_side, network.batch_size = side_by_side, 8
    return Passes(network)


@pytest.mark.parametrize("count", [0, 1, 7, 8, 9, 200])
@pytest.mark.parametrize("side_by_side", [False, True])
def test_each_input_gets_its_own_row(count, side_by_side):
    rows = passes(side_by_side=side_by_side).rows(np.stack, [partial(np.full, 2, at) for at in range(count)])
    assert [row[0] for row in rows] == list(range(count))


def test_inputs_are_loaded_while_the_network_runs_and_only_a_little_ahead():
    loaded, is_ahead, furthest = [], threading.Event(), []

    def load(number):
        loaded.append(number)
        if len(loaded) > LARGEST_BATCH:
            is_ahead.set()
        return np.full(1, number)

    def step(batch):
        assert is_ahead.wait(30)
        furthest.append(len(loaded) - batch[0][0])
        return np.stack(batch)

    assert len(list(passes().rows(step, [partial(load, at) for at in range(1000)]))) == 1000
    assert max(furthest) <= 2 * LARGEST_BATCH


@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize("shape", [(5, 300), (2, 7, 300), (2, 1, 300)])
def test_the_fast_linear_layers_keep_fp32_and_what_is_not_finite(shape, bias):
    torch.manual_seed(0)
    layer, inputs = torch.nn.Linear(300, 40, bias=bias), torch.randn(*shape[:-1], 600)[..., ::2]
    inputs[0, ..., 0] = torch.nan
    with torch.inference_mode():
        with fast_linear_layers(inputs):
            fast = layer(inputs)
        exact = layer.double()(inputs.double()).float()
    assert fast[0].isnan().all()
    # bf16 or TF32 operands would be a hundred times further off.
    torch.testing.assert_close(fast, exact, atol=1e-5, rtol=0, equal_nan=True)
