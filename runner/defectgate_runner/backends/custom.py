"""A model from a team's own code. Its whole forward pass runs, so nothing of it is cached."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import nn

from defectgate_api.report import Inference
from defectgate_runner.backends.device import gpu_errors, is_gpu_fault
from defectgate_runner.backends.embedder import Embedder
from defectgate_runner.backends.head import DTYPES, Embeddings
from defectgate_runner.backends.layers import TorchLayers
from defectgate_runner.backends.preprocess import Prepared, Preprocessor
from defectgate_runner.backends.protocol import Outputs, Probes
from defectgate_runner.checkpoint.digests import tensor_digests
from defectgate_runner.checkpoint.layout import Weights
from defectgate_runner.checkpoint.reading import Tensors
from defectgate_runner.checkpoint.recognition import shapes
from defectgate_runner.data.tiles import Loader
from defectgate_runner.errors import CannotJudge
from defectgate_runner.extensions import guarded, user_code_failed
from defectgate_runner.facts.weights import Structure
from defectgate_runner.progress import Progress
from defectgate_runner.store.blobs import Blobs


class CustomBlueprint:
    def __init__(self, module: object, saved: Tensors, backbone: Tensors | None, preprocessor: Preprocessor) -> None:
        """`backbone` is the content of `model.backboneWeights`, for a checkpoint that holds only the head."""
        if not isinstance(module, nn.Module) or not isinstance(getattr(module, "head", None), nn.Module):
            raise user_code_failed("build_model must return a torch.nn.Module whose attribute head is a module")
        self._module, self._preprocessor = module, preprocessor
        wanted = module.state_dict(keep_vars=True)
        # `head` may be a property, so its tensors are told by what they are and not by their names.
        in_head = {id(value): key for key, value in _head_of(module).state_dict(keep_vars=True).items()}
        head_keys = {in_head[id(value)]: key for key, value in wanted.items() if id(value) in in_head}
        backbone_keys = [key for key, value in wanted.items() if id(value) not in in_head]
        self._tensors = _renamed_to(dict(zip(wanted, wanted, strict=True)), saved)
        if backbone and not self._tensors.keys() & set(backbone_keys):
            holder = ".".join(os.path.commonprefix([key.split(".")[:-1] for key in backbone_keys]))  # noqa: RUF071
            head = self._tensors if self._tensors.keys() & wanted.keys() else _renamed_to(head_keys, saved)
            self._tensors = head | _renamed_to({key.removeprefix(f"{holder}."): key for key in backbone_keys}, backbone)
        self.structure = Structure(preprocessor.model, shapes(wanted), shapes(self._tensors))
        self.weights = Weights(
            {key: self._tensors[key] for key in backbone_keys if key in self._tensors},
            {name: self._tensors[key] for name, key in head_keys.items() if key in self._tensors},
            [],
        )
        self.backbone_digests = tensor_digests(self.weights.backbone)

    def build(self, progress: Progress, cache: Blobs | None) -> "CustomBackend":
        with gpu_errors():
            return CustomBackend(_WholeModel(self._module, self._tensors, self._preprocessor), progress)


def _head_of(module: Any) -> nn.Module:
    head: nn.Module = module.head
    return head


def _renamed_to(keys: dict[str, str], saved: Tensors) -> Tensors:
    """`keys` maps names in the file to the model's. A wrapper such as DataParallel puts its own name before each."""
    prefixes = Counter(
        ".".join([*parts[:cut], ""])
        for parts in (key.split(".") for key in saved)
        for cut in range(len(parts))
        if ".".join(parts[cut:]) in keys
    )
    wrapper = max(prefixes, key=prefixes.__getitem__, default="")
    return {keys.get(key.removeprefix(wrapper), key): value for key, value in saved.items()}


class _WholeModel:
    """Gives one row for each tile: the input of `module.head`, followed by the model's logits."""

    side_by_side = False
    batch_size: int | None = None

    def __init__(self, module: nn.Module, tensors: Tensors, preprocessor: Preprocessor) -> None:
        self.preprocessor = preprocessor
        module.load_state_dict(tensors)
        self.module: Any = module.to(preprocessor.device, DTYPES[preprocessor.model.precision]).eval()
        # A property may gather the head's layers in a container that the forward pass never calls.
        own = set(module.modules())
        self._entry = next((part for part in _head_of(module).modules() if part in own), module)
        self.wrong_shapes: dict[int, tuple[int, ...]] = {}
        """What the model gave, by batch size, where that was not [batch, classes]."""

    @torch.inference_mode()
    def embed(self, images: Sequence[Prepared], *, normalised: bool = True, cls_only: bool = False) -> Embeddings:
        features: list[torch.Tensor] = []
        with self._entry.register_forward_pre_hook(lambda _, inputs: features.append(inputs[0])):
            logits = self._forward(self.preprocessor.batch(images, normalised=normalised))
        if not features or not isinstance(logits, torch.Tensor):
            raise user_code_failed("The model's forward pass must call its head and return a tensor of logits")
        wanted = (len(images), len(self.preprocessor.model.classes))
        if logits.shape != wanted:
            self.wrong_shapes[len(images)] = tuple(logits.shape)
            logits = logits.new_full(wanted, torch.nan)
        joined = torch.cat([features[0].reshape(len(images), -1).float(), logits.float()], dim=1)
        return np.asarray(joined[:, None].cpu(), np.float32)

    def _forward(self, batch: torch.Tensor) -> object:
        try:
            return guarded("The model", self.module)(batch)
        except CannotJudge as blamed:
            # A full or faulty GPU is not the team's fault.
            if (cause := blamed.__cause__) and is_gpu_fault(cause):
                raise cause from None
            raise


class CustomBackend:
    head = None

    def __init__(self, network: _WholeModel, progress: Progress) -> None:
        self._network, self._embedder = network, Embedder(network, progress)
        self.layers = TorchLayers(network.preprocessor, {"model": network.module}, network.embed)
        self.normalises = network.preprocessor.custom is None
        self.notes: list[str] = []

    @property
    def inference(self) -> Inference:
        return self._embedder.inference

    def probe(self) -> Probes:
        prober = self._embedder.prober
        outputs, wrong = [self._outputs(rows) for rows in prober.batches], self._network.wrong_shapes
        as_given = [
            replace(each, logits=np.full(wrong[size], np.nan)) if (size := len(each.logits)) in wrong else each
            for each in outputs
        ]
        return Probes(as_given, prober.seconds_a_tile)

    def score(
        self, loaders: Sequence[Loader], activity: str, *, normalised: bool = True, own_pooling_only: bool = False
    ) -> Outputs:
        return self._outputs(self._embedder.embed(loaders, activity, normalised=normalised))

    def forget(self) -> None:
        self._embedder.forget()

    def _outputs(self, rows: Embeddings) -> Outputs:
        classes = len(self._network.preprocessor.model.classes)
        return Outputs(rows[:, 0, -classes:], rows[..., :-classes])
