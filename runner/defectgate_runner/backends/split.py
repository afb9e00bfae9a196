"""A backbone and a head that run apart, so that embeddings can be cached and shared between heads."""

from collections.abc import Sequence
from dataclasses import dataclass

from defectgate_api.report import Inference
from defectgate_runner.backends.embedder import Embedder
from defectgate_runner.backends.head import Embeddings, Head, reads_cls_alone
from defectgate_runner.backends.layers import TorchLayers
from defectgate_runner.backends.protocol import Outputs, Probes
from defectgate_runner.data.tiles import Loader


@dataclass(frozen=True)
class SplitBackend:
    embedder: Embedder
    head: Head
    borrowed: bool = False
    """Whether the backbone belongs to another backend, which accounts for its work."""

    @property
    def layers(self) -> TorchLayers:
        network = self.embedder.network
        parts = {"backbone": network.module, "head": self.head.module}
        return TorchLayers(network.preprocessor, parts, lambda images: self.head.logits(network.embed(images)))

    @property
    def normalises(self) -> bool:
        return self.embedder.network.preprocessor.custom is None

    @property
    def inference(self) -> Inference:
        return Inference() if self.borrowed else self.embedder.inference

    @property
    def notes(self) -> list[str]:
        return [] if self.borrowed else self.embedder.notes

    def probe(self) -> Probes:
        prober = self.embedder.prober
        return Probes([self._outputs(batch) for batch in prober.batches], prober.seconds_a_tile)

    def score(
        self, loaders: Sequence[Loader], activity: str, *, normalised: bool = True, own_pooling_only: bool = False
    ) -> Outputs:
        cls_only = own_pooling_only and reads_cls_alone(self.head.model)
        return self._outputs(self.embedder.embed(loaders, activity, normalised=normalised, cls_only=cls_only))

    def forget(self) -> None:
        self.embedder.forget()

    def _outputs(self, embeddings: Embeddings) -> Outputs:
        return Outputs(self.head.logits(embeddings), embeddings)
