"""What the gate asks of a way to run a model. A check that needs something a backend lacks is skipped."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from defectgate_api.report import Inference
from defectgate_runner.data.tiles import Loader, Pixels
from defectgate_runner.facts.forward import InputFacts
from defectgate_runner.facts.weights import Structure
from defectgate_runner.metrics.tiles import Floats
from defectgate_runner.progress import Progress
from defectgate_runner.store.blobs import Blobs

# A report on a missing file uses these types too, and must not wait for PyTorch.
if TYPE_CHECKING:
    from defectgate_runner.backends.head import Embeddings, Head
    from defectgate_runner.checkpoint.layout import Weights

PROBE_BATCHES = ((0, 1, 2, 3), (4, 5, 6), (4, 0), (0,))
"""Every probe once, batches of 4 to 1, and probe 0 alone and at two places in a batch."""


@dataclass(frozen=True)
class Outputs:
    logits: Floats
    embeddings: "Embeddings | None" = None


@dataclass(frozen=True)
class Probes:
    batches: list[Outputs]
    """One for each of PROBE_BATCHES, with the logits in whatever shape the model gave them."""
    seconds_a_tile: float


class Layers(Protocol):
    """A view into a network that runs in this process."""

    def inputs(self) -> InputFacts: ...

    def first_not_finite(self, image: Pixels) -> str: ...


class Backend(Protocol):
    """Turns tiles into logits."""

    @property
    def head(self) -> "Head | None":
        """The head, if it runs apart from the backbone, so that other heads can score the same embeddings."""

    @property
    def layers(self) -> Layers | None: ...

    @property
    def normalises(self) -> bool:
        """Whether it applies `model.mean` and `model.std` itself, and so can leave them out."""

    @property
    def inference(self) -> Inference: ...

    @property
    def notes(self) -> list[str]: ...

    def probe(self) -> Probes:
        """Really runs the model on a probe alone and in a batch, whatever a cache holds."""

    def score(
        self, loaders: Sequence[Loader], activity: str, *, normalised: bool = True, own_pooling_only: bool = False
    ) -> Outputs:
        """`own_pooling_only` may be quicker, and gives embeddings that a head with another pooling cannot use."""

    def forget(self) -> None:
        """Frees what it has remembered of the tiles so far, for a caller that streams many."""


class Blueprint(Protocol):
    """A model that has been read but not built, so that its structure can be checked first."""

    @property
    def weights(self) -> "Weights | None": ...

    @property
    def backbone_digests(self) -> dict[str, str]: ...

    @property
    def structure(self) -> Structure | None: ...

    def build(self, progress: Progress, cache: Blobs | None) -> Backend: ...
