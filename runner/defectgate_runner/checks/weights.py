"""The numbers in the tensors."""

import math

from defectgate_runner.checks.base import CheckResult, Family, Rule, failed, passed
from defectgate_runner.facts.weights import TensorStats, TensorSurvey, WeightStats
from defectgate_runner.phrases import listing

FINITE = Family("Finite weights")
WEIGHTS = Family("Weights")


@FINITE.check(
    "weights_finite",
    "fatal",
    "No weight is NaN or infinite.",
    "Training diverged (learning rate too high, or fp16 overflow), or the file was damaged. Go back to the last "
    "checkpoint whose loss was finite.",
)
def _finite(survey: TensorSurvey, rule: Rule) -> CheckResult:
    broken = [f"{tensor.name} ({tensor.not_finite:,})" for tensor in survey.tensors if tensor.not_finite]
    return failed(f"NaN or infinite values in {listing(broken)}") if broken else passed("every weight is finite")


def _range_problem(tensor: TensorStats, rule: Rule) -> str | None:
    # Genuine DINOv2 holds biases and layer scales of up to 80, but no matrix entry much above 1.
    limit = rule["max"] if tensor.role == "matrix" else rule["vector_max"]
    if tensor.role != "statistic" and tensor.largest > limit:
        return f"{tensor.name} has diverged (magnitude {tensor.largest:.3g}, limit {limit:g})"
    if tensor.role == "matrix" and (abs(tensor.mean) > rule["mean_max"] or tensor.std > rule["std_max"]):
        return f"{tensor.name} has diverged (mean {tensor.mean:.3g}, deviation {tensor.std:.3g})"
    spread = {"matrix": tensor.std, "scale": tensor.largest}.get(tensor.role, math.inf)
    if spread < rule["dead_below"]:
        return f"{tensor.name} is dead (every value is about {tensor.mean:.3g})"
    return None


@WEIGHTS.check(
    "weight_range",
    "critical",
    "No tensor has diverged or died. `max` limits the values of matrices, and `vector_max` those of biases, scales "
    "and tokens. No weight of the head is more than `spike` times the next largest in its layer.",
    "A huge value points to a flipped bit or to diverged training; a dead tensor to one that was never loaded or was "
    "overwritten. Export the checkpoint again from the trainer, and compare digests.",
    max=10,
    vector_max=1000,
    mean_max=1,
    std_max=3,
    dead_below=1e-7,
    spike=8,
)
def _range(stats: WeightStats, rule: Rule) -> CheckResult:
    problems = [problem for tensor in stats.tensors if (problem := _range_problem(tensor, rule))]
    problems = problems or [
        f"one weight of {matrix.name} is {matrix.largest:.3g}, and no other is over {second:.3g}"
        for matrix in stats.head_matrices
        if matrix.largest > rule["spike"] * (second := stats.second_largest.get(matrix.name, math.inf))
    ]
    return failed(listing(problems)) if problems else passed(f"all {len(stats.tensors)} tensors are in range")


def _as_initialised(matrix: TensorStats) -> bool:
    """PyTorch draws a new layer evenly from ±1/sqrt(inputs); the first optimiser steps blur that edge."""
    bound = 1 / math.sqrt(matrix.shape[1])
    return 0.97 < matrix.largest / bound < 1.005 and abs(matrix.std * math.sqrt(3) / bound - 1) < 0.1


@WEIGHTS.check(
    "head_trained",
    "critical",
    "The last layer varies and has no row that is zero or repeated, and the head is not as PyTorch initialises it.",
    "The head was saved before training, its parameters were not given to the optimiser, or its trained weights were "
    "not loaded before the export.",
    min=0.001,
)
def _trained(stats: WeightStats, rule: Rule) -> CheckResult:
    if not stats.head_matrices:
        return failed("the head has no weight matrix")
    if all(_as_initialised(matrix) for matrix in stats.head_matrices):
        return failed("every layer of the head still has PyTorch's initial distribution")
    advice = "Part of the last layer was overwritten or never filled in. Export the checkpoint again."
    if stats.dead_outputs:
        return failed(f"the last layer's row for {listing(list(stats.dead_outputs))} is all zero", advice=advice)
    if stats.twin_outputs:
        return failed(f"the last layer has the same row for {listing(list(stats.twin_outputs))}", advice=advice)
    return rule.above("the last layer's deviation", stats.head_matrices[-1].std)
