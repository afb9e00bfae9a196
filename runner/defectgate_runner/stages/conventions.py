"""Tries the head under the other conventions that it may have been trained with."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from defectgate_runner.checks.causes import CAUSES, REFERENCE, Convention, ReferenceFacts, Suspects, Trial
from defectgate_runner.data.images import read_image
from defectgate_runner.data.labelled import read_reference_outputs
from defectgate_runner.data.selection import spread_sample
from defectgate_runner.data.tiles import Loader, Pixels
from defectgate_runner.metrics.tiles import Floats
from defectgate_runner.model.head import Embeddings, Head
from defectgate_runner.stages.run import Run
from defectgate_runner.stages.scoring import Scored

_TRIAL_TILES = 30
_ACTIVITY = "Looking for the cause"

_BGR = Convention(
    "BGR input",
    "The head was trained on BGR images, as cv2.imread gives them. Convert them to RGB and train it again.",
)
_UNNORMALISED = Convention(
    "unnormalised input",
    "The head was trained on pixels in [0, 1]. If you serve it so, set model.mean: [0, 0, 0] and model.std: [1, 1, 1]; "
    "otherwise normalise the training images and train it again.",
)


def _other_heads(scored: Scored, embeddings: Embeddings, *, outputs_too: bool = False) -> dict[Convention, Floats]:
    if scored.loaded.pipeline.build_model:
        return {}
    model = scored.scores.model
    settings = {"pooling": "mean" if model.pooling == "cls" else "cls"}
    if model.hidden:
        settings["activation"] = "relu" if model.activation == "gelu" else "gelu"
    if outputs_too:
        settings["output"] = "sigmoid" if model.output == "softmax" else "softmax"
    return {
        Convention(
            f"{value} {field}",
            f"The head was trained with {value} {field}. If you serve it so, set model.{field}: {value}; otherwise "
            "train it again.",
        ): Head(scored.loaded.weights.head, model.model_copy(update={field: value})).probabilities(embeddings)
        for field, value in settings.items()
    }


def _other_inputs(scored: Scored, loaders: Sequence[Loader]) -> dict[Convention, Floats]:
    def reversed_channels(load: Loader) -> Pixels:
        return load()[..., ::-1]

    embeddings = {_BGR: scored.embedder.embed([partial(reversed_channels, load) for load in loaders], _ACTIVITY)}
    if not scored.loaded.pipeline.preprocess:
        embeddings[_UNNORMALISED] = scored.embedder.embed(loaders, _ACTIVITY, normalised=False)
    return {convention: scored.loaded.head.probabilities(each) for convention, each in embeddings.items()}


def judge_causes(run: Run, scored: Scored, *, try_other_inputs: bool) -> None:
    scores = scored.scores
    trials = [
        Trial(convention, scores, replace(scores, probabilities=outputs))
        for convention, outputs in _other_heads(scored, scored.embeddings).items()
    ]
    if try_other_inputs:
        sample = scores.only(spread_sample(scores.tiles, _TRIAL_TILES))
        trials += [
            Trial(convention, sample, replace(sample, probabilities=outputs))
            for convention, outputs in _other_inputs(scored, [tile.load for tile in sample.tiles]).items()
        ]
    run.judgement.judge(CAUSES, Suspects(scores, trials, scored.tiles.synthetic))


def judge_reference(run: Run, scored: Scored) -> None:
    if run.spec.reference_outputs is None:
        run.judgement.judge(REFERENCE, None)
        return
    model = run.spec.model
    known = read_reference_outputs(run.spec.reference_outputs.uri, model.classes, run.request, run.workdir)
    loaders = [partial(read_image, image.path) for image in known]
    embeddings = scored.embedder.embed(loaders, "Reproducing the trainer's outputs")
    facts = ReferenceFacts(
        names=[image.name for image in known],
        precision=model.precision,
        theirs=np.array([[image.scores[name] for name in model.classes] for image in known]),
        ours=scored.loaded.head.probabilities(embeddings),
        otherwise=_other_heads(scored, embeddings, outputs_too=True),
    )
    if run.judgement.judge(REFERENCE, facts):
        otherwise = facts.otherwise | _other_inputs(scored, loaders[:_TRIAL_TILES])
        run.judgement.judge(REFERENCE, replace(facts, otherwise=otherwise))
