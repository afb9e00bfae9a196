"""Tries the head under the other conventions that it may have been trained with."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from defectgate_runner.checks.accuracy import ACCURACY
from defectgate_runner.checks.causes import CAUSES, REFERENCE, Convention, ReferenceFacts, Suspects, Trial
from defectgate_runner.checks.distribution import DISTRIBUTION
from defectgate_runner.checks.drift import DRIFT, PUBLISHED
from defectgate_runner.checks.judgement import Judgement
from defectgate_runner.checks.regression import REGRESSION
from defectgate_runner.checks.weights import WEIGHTS
from defectgate_runner.data.images import read_image
from defectgate_runner.data.labelled import read_reference_outputs
from defectgate_runner.data.selection import spread_sample
from defectgate_runner.data.tiles import Loader, Pixels
from defectgate_runner.metrics.affinity import lean
from defectgate_runner.metrics.noise import Jackknife
from defectgate_runner.metrics.scores import Scores
from defectgate_runner.model.head import Embeddings, Head
from defectgate_runner.stages.run import Run
from defectgate_runner.stages.scoring import Scored

_TRIAL_TILES, _REFERENCE_TRIAL_TILES = 64, 30
_ACTIVITY = "Trying other inputs"

_BGR = Convention(
    "BGR input",
    "The head was trained on BGR images, as cv2.imread gives them. Convert them to RGB and train it again.",
)
_UNNORMALISED = Convention(
    "unnormalised input",
    "The head was trained on pixels in [0, 1]. If you serve it so, set model.mean: [0, 0, 0] and model.std: [1, 1, 1]; "
    "otherwise normalise the training images and train it again.",
)

Ways = dict[Convention, tuple[Head, Embeddings]]


def _other_heads(scored: Scored, embeddings: Embeddings, *, outputs_too: bool = False) -> Ways:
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
        ): (Head(scored.loaded.weights.head, model.model_copy(update={field: value})), embeddings)
        for field, value in settings.items()
    }


def _other_inputs(scored: Scored, loaders: Sequence[Loader]) -> Ways:
    def reversed_channels(load: Loader) -> Pixels:
        return load()[..., ::-1]

    head = scored.loaded.head
    embed = partial(scored.embedder.embed, activity=_ACTIVITY, cls_only=head.model.pooling == "cls")
    ways = {_BGR: (head, embed([partial(reversed_channels, load) for load in loaders]))}
    if not scored.loaded.pipeline.preprocess:
        ways[_UNNORMALISED] = (head, embed(loaders, normalised=False))
    return ways


def judge_causes(run: Run, scored: Scored, baseline: Scores | None = None, baseline_head: Head | None = None) -> None:
    """`baseline_head` is given only if it was declared for the same embeddings."""
    own, scores = scored.loaded.head, scored.scores

    def trials(tiles: Scores, embeddings: Embeddings, ways: Ways) -> list[Trial]:
        made = []
        for convention, (head, other) in ways.items():
            sides = (own.pooled(embeddings), head.pooled(other), Jackknife(tiles))
            leans = [
                None if each is None or each.first_layer is None else lean(each.first_layer, *sides)
                for each in (own, baseline_head)
            ]
            made.append(Trial(convention, tiles, replace(tiles, probabilities=head.probabilities(other)), *leans))
        return made

    tried = trials(scores, scored.embeddings, _other_heads(scored, scored.embeddings))
    run.judgement.judge(CAUSES, Suspects(scores, tried, scored.tiles.synthetic, baseline))
    if _other_inputs_can_tell(run.judgement, scored):
        chosen = spread_sample(scores.tiles, _TRIAL_TILES)
        sample = scores.only(chosen)
        tried += trials(sample, scored.embeddings[chosen], _other_inputs(scored, [tile.load for tile in sample.tiles]))
        run.judgement.judge(CAUSES, Suspects(scores, tried, scored.tiles.synthetic, baseline))


def _other_inputs_can_tell(judgement: Judgement, scored: Scored) -> bool:
    """They cost passes through the backbone, which a block that has its cause does not need."""
    if judgement.blocker():
        has_cause = judgement.blames(WEIGHTS, PUBLISHED, DRIFT, REFERENCE, CAUSES)
        return judgement.blames(DISTRIBUTION, ACCURACY, REGRESSION) and not has_cause
    # The synthetic set's floors stop a head that other inputs would suit better. A few photographs cannot.
    return not scored.tiles.synthetic and scored.loaded.head.first_layer is not None


def judge_reference(run: Run, scored: Scored) -> None:
    if run.spec.reference_outputs is None:
        run.judgement.judge(REFERENCE, None)
        return
    model = run.spec.model
    known = read_reference_outputs(run.spec.reference_outputs.uri, model.classes, run.request, run.workdir)
    loaders = [partial(read_image, image.path) for image in known]
    embeddings = scored.embedder.embed(loaders, "Reproducing the trainer's outputs")

    def judged(ways: Ways) -> bool:
        facts = ReferenceFacts(
            names=[image.name for image in known],
            precision=model.precision,
            theirs=np.array([[image.scores[name] for name in model.classes] for image in known]),
            ours=scored.loaded.head.probabilities(embeddings),
            otherwise={convention: head.probabilities(inputs) for convention, (head, inputs) in ways.items()},
        )
        return run.judgement.judge(REFERENCE, facts)

    if judged(ways := _other_heads(scored, embeddings, outputs_too=True)):
        judged(ways | _other_inputs(scored, loaders[:_REFERENCE_TRIAL_TILES]))
