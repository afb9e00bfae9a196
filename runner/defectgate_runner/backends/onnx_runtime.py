"""Runs an ONNX graph on the CPU, with ONNX Runtime's built-in operators alone."""

import os
import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch

from defectgate_api.spec.served import ServedPrecision
from defectgate_runner.backends.cache import EmbeddingCache
from defectgate_runner.backends.cache_area import CacheArea
from defectgate_runner.backends.exported import ExportedBackend
from defectgate_runner.backends.input_keys import input_settings
from defectgate_runner.backends.onnx_file import OnnxFile, library, messages
from defectgate_runner.backends.preprocess import Preprocessor
from defectgate_runner.backends.signature import NotAClassifier, Signature, TensorInfo
from defectgate_runner.digests import digest_of
from defectgate_runner.errors import CannotJudge
from defectgate_runner.metrics.tiles import Floats
from defectgate_runner.progress import Progress
from defectgate_runner.request import RunRequest
from defectgate_runner.sources.fetched import unsupported
from defectgate_runner.store.blobs import Blobs

_QUANTISED = re.compile(r"Quant|Integer|NBits|Bnb4|^Q[A-Z]")
_DTYPES = {"float": "float32", "double": "float64"}
_EXPORT = "Export the backbone and the head as one graph, from a batch of images to a score for each class."
_SMALL_MATRIX = 32 * 16384


class OnnxRuntime:
    side_by_side = False

    def __init__(self, file: OnnxFile) -> None:
        """Raises DamagedGraph."""
        graph = file.graph()
        self.sha256 = file.sha256
        tensors = list(messages(graph, "TensorProto"))
        self.tensor_count, self.precision = len(tensors), _precision(graph, tensors)
        self.largest_batch = 4 if self.precision == "fp32" else 1
        self._session = _session(graph.SerializeToString())
        try:
            self.signature = Signature.of(
                _described(self._session.get_inputs()), _described(self._session.get_outputs())
            )
        except NotAClassifier as detail:
            raise self.misshapen(str(detail)) from None
        self.narrow_matrices: list[np.ndarray] = [
            library("onnx.numpy_helper").to_array(each)
            for each in graph.graph.initializer
            if len(each.dims) == 2 and min(each.dims) <= 32 and np.prod(each.dims) <= _SMALL_MATRIX
        ]
        """Those that could be a head's last layer."""

    def run(self, batch: np.ndarray) -> list[np.ndarray]:
        try:
            outputs = self._session.run(None, {self.signature.input.name: batch})
        except Exception as error:
            raise _cannot_run(f"on a batch of {list(batch.shape)}", error) from None
        return [each for each in outputs if isinstance(each, np.ndarray)]

    def misshapen(self, detail: str) -> CannotJudge:
        return unsupported(f"The ONNX model {detail}", f"Correct the manifest, or export the model again. {_EXPORT}")


class OnnxBlueprint:
    """An ONNX file as the checkpoint."""

    weights = None
    structure = None

    def __init__(self, runtime: OnnxRuntime, request: RunRequest, preprocessor: Preprocessor) -> None:
        self.runtime, self._request, self._preprocessor = runtime, request, preprocessor
        self.backbone_digests: dict[str, str] = {}

    def build(self, progress: Progress, cache: Blobs | None) -> ExportedBackend:
        if detail := self.runtime.signature.wrong_size(self._preprocessor.model):
            raise self.runtime.misshapen(detail)
        open_cache = self._cache_in(cache) if cache else None
        backend = ExportedBackend(self.runtime, self._preprocessor, progress, open_cache=open_cache)
        backend.notes.append(f"The checkpoint is an ONNX graph in {self.runtime.precision}, which ran on the CPU.")
        return backend

    def _cache_in(self, blobs: Blobs) -> Callable[[Floats], EmbeddingCache]:
        """The number of classes decides which of the graph's outputs is read."""
        model, runtime = self._preprocessor.model, library("onnxruntime").__version__
        settings = input_settings(self._preprocessor), len(model.classes)
        key = digest_of(self.runtime.sha256, runtime, *settings)
        return partial(EmbeddingCache, CacheArea(blobs, self._request), key, model.precision)


def graph_shape(graph: OnnxRuntime) -> tuple[int | None, int | None]:
    """The side of the input and the number of outputs, each None if the graph does not fix it."""
    signature = graph.signature
    # Embeddings beside the scores are wider.
    return signature.sides[0], min(signature.widths, default=None)


def _session(content: bytes) -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    runtime = library("onnxruntime")
    runtime.disable_telemetry_events()
    options = runtime.SessionOptions()
    # Its default counts the node's cores, not the container's.
    options.intra_op_num_threads, options.log_severity_level = torch.get_num_threads(), 4
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    try:
        return runtime.InferenceSession(content, options, ["CPUExecutionProvider"], enable_fallback=False)
    except Exception as error:
        raise _cannot_run("at all", error) from None


def _cannot_run(when: str, error: Exception) -> CannotJudge:
    return CannotJudge(
        "OnnxNotRunnable",
        f"ONNX Runtime {library('onnxruntime').__version__} cannot run the model {when}: {str(error)[:400].strip()}",
        "Export it with standard operators and an opset that this release knows, since no operator library is loaded. "
        "Or serve it, and give the server as served.endpoint.",
    )


def _described(arguments: list[Any]) -> list[TensorInfo]:
    described = []
    for each in arguments:
        kind = each.type.removeprefix("tensor(").removesuffix(")")
        shape = tuple(size if isinstance(size, int) and size > 0 else None for size in each.shape)
        described.append(TensorInfo(each.name, _DTYPES.get(kind, kind), shape))
    return described


def _precision(graph: Any, tensors: list[Any]) -> ServedPrecision:
    """The coarsest that the graph uses."""
    nodes, kinds = list(messages(graph, "NodeProto")), library("onnx").TensorProto
    if any(_QUANTISED.search(node.op_type) for node in nodes):
        return "int8"
    types = {each.data_type for each in tensors} | {each.type.tensor_type.elem_type for each in graph.graph.input}
    types |= {each.i for node in nodes if node.op_type == "Cast" for each in node.attribute if each.name == "to"}
    return "bf16" if kinds.BFLOAT16 in types else "fp16" if kinds.FLOAT16 in types else "fp32"
