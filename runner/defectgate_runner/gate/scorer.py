"""Checked models, for commands that use them without judging them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from defectgate_api.parsing import SpecError
from defectgate_api.spec.model import ModelSpec
from defectgate_api.spec.policy import GateSpec
from defectgate_runner.backends.protocol import Backend, Blueprint
from defectgate_runner.checks.registry import LOADABLE
from defectgate_runner.checks.rulebook import rulebook
from defectgate_runner.data.tiles import Pixels
from defectgate_runner.errors import CannotJudge
from defectgate_runner.evidence.container import Evidence
from defectgate_runner.evidence.context import Context
from defectgate_runner.evidence.siblings import member_evidence
from defectgate_runner.gate.usable import why_unusable
from defectgate_runner.metrics.outputs import defect_columns, intact_probability, probabilities
from defectgate_runner.progress import Progress, silent
from defectgate_runner.request import RunRequest


@dataclass(frozen=True)
class Scorer:
    model: ModelSpec
    backends: list[Backend]
    """The main checkpoint's, then those of an ensemble's members."""
    temperatures: list[float]
    """One for each backend, or none without an ensemble."""
    one_pooling: bool

    def score(self, images: Sequence[Pixels]) -> NDArray[np.float32]:
        """One row an image: a column for each of `model.defects`, then each member's probability of intact."""
        model, loaders = self.model, [partial(np.asarray, image) for image in images]
        logits = [each.score(loaders, "", own_pooling_only=self.one_pooling).logits for each in self.backends]
        for backend in self.backends:
            backend.forget()
        if not np.isfinite(logits).all():
            raise unusable("The model", "its outputs are not finite")
        calibrated = (each / temperature for each, temperature in zip(logits, self.temperatures, strict=False))
        intact = [intact_probability(probabilities(each, model), model) for each in calibrated]
        return np.column_stack([defect_columns(probabilities(logits[0], model), model), *intact]).astype(np.float32)


def open_scorer(request: RunRequest, workdir: Path, progress: Progress) -> Scorer:
    model, ensemble = request.spec.model, request.spec.ensemble
    members = ensemble.members if ensemble else []
    given = [ensemble.temperature, *(member.temperature for member in members)] if ensemble else []
    temperatures = [each for each in given if each]
    if len(temperatures) < len(given):
        raise SpecError(
            "spec.ensemble: give it and each member a temperature, so that the rule is the one that was judged; "
            "`defectgate run` prints the fitted ones"
        )
    progress("Loading the model")
    context = Context(request, workdir, silent)
    main = Evidence({Context: context})
    backends = [_checked(main)]
    backends += [_checked(member_evidence(context, member, main.get(Blueprint), {})) for member in members]
    return Scorer(
        main.get(ModelSpec),
        backends,
        temperatures,
        all(each.pooling in (None, model.pooling) and not each.layers for each in members),
    )


def _checked(evidence: Evidence) -> Backend:
    spec = evidence.get(Context).spec
    if reason := why_unusable(rulebook(spec.model_copy(update={"gate": GateSpec()}), LOADABLE), evidence):
        raise unusable(spec.checkpoint.uri, reason)
    return evidence.get(Backend)


def unusable(what: str, reason: str) -> CannotJudge:
    return CannotJudge("BadCheckpoint", f"{what} cannot be used: {reason}.", "`defectgate run` says more.")
