"""A model behind the Open Inference Protocol v2, over HTTP with JSON."""

import json
import os
import socket
import threading
import time
from concurrent.futures import Future
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import Any, TypeVar
from urllib.parse import urlsplit

import numpy as np
from pydantic import BaseModel, ValidationError

from defectgate_api.parsing import SpecError
from defectgate_api.spec.model import ModelSpec
from defectgate_api.spec.served import ServedPrecision, ServedSpec
from defectgate_runner.backends.signature import NotAClassifier, Signature, TensorInfo
from defectgate_runner.errors import CannotJudge

TOKEN_VARIABLE = "DEFECTGATE_SERVED_TOKEN"
SECONDS_AN_ANSWER = 30
MAX_ANSWER_BYTES = 16 * 2**20

_DATATYPES = {"float32": "FP32", "float16": "FP16", "float64": "FP64", "uint8": "UINT8"}
_DTYPES = {datatype: dtype for dtype, datatype in _DATATYPES.items()}

Message = TypeVar("Message", bound=BaseModel)


class _Tensor(BaseModel):
    name: str
    datatype: str
    shape: list[int]
    data: Any = None


class _Metadata(BaseModel):
    name: str
    inputs: list[_Tensor] | None = None
    outputs: list[_Tensor] | None = None


class _Inference(BaseModel):
    model_version: str | None = None
    outputs: list[_Tensor]


class Endpoint:
    """http.client follows no redirect, uses no proxy and reads no .netrc, so only the named server hears from it."""

    # A tile is megabytes of JSON.
    largest_batch = 1
    side_by_side = False

    def __init__(self, served: ServedSpec, model: ModelSpec) -> None:
        self._served, self._seconds_left = served, float(served.timeout_seconds)
        self._token = os.environ.get(TOKEN_VARIABLE, "").strip()
        if not (self._token.isascii() and self._token.isprintable()):
            raise SpecError(f"{TOKEN_VARIABLE} must be one line of ASCII text")
        self.precision: ServedPrecision = served.precision or "fp32"
        self.version: str | None = None
        """As the server's answers name it."""
        metadata = self._ask(_Metadata, "", None)
        # MLServer and KServe list no inputs unless the model's author does.
        usual = TensorInfo("input-0", "float32", (None, 3, None, None))
        try:
            self.signature = Signature.of(
                self._described(metadata.inputs) or [usual], self._described(metadata.outputs)
            )
        except NotAClassifier as detail:
            raise self.misshapen(str(detail)) from None
        if mismatch := self.signature.wrong_size(model) or self.signature.wrong_width(model):
            raise self.misshapen(mismatch)

    def run(self, batch: np.ndarray) -> list[np.ndarray]:
        tensor = {"name": self.signature.input.name, "shape": batch.shape, "datatype": _DATATYPES[batch.dtype.name]}
        body = json.dumps({"inputs": [tensor | {"data": batch.ravel().tolist()}]}, separators=(",", ":"))
        answer = self._ask(_Inference, "/infer", body.encode())
        version = self._quoted(answer.model_version or "")[:63] or None
        if (expected := self._served.version or self.version) and version not in (None, expected):
            detail, fix = (
                f"answered as version {version}, not {expected}",
                "Let its rollout end, or set served.version.",
            )
            raise self._error("EndpointChanged", detail, fix, retryable=True)
        self.version = version or self.version
        try:
            # JSON has no NaN, so servers write null, which NumPy reads as NaN.
            return [
                np.array(each.data, np.float32).reshape(each.shape)
                for each in answer.outputs
                if each.datatype.startswith(("FP", "BF"))
            ]
        except (TypeError, ValueError, OverflowError):
            raise self.misshapen("gave an output whose data does not fit its shape") from None

    def misshapen(self, detail: str) -> CannotJudge:
        fix = "Serve a model that turns a batch of images into a score for each class, over Open Inference Protocol v2."
        return self._error("EndpointMisshapen", detail, fix)

    def _ask(self, kind: type[Message], path: str, body: bytes | None) -> Message:
        status, content = self._exchange(path, body)
        if len(content) > MAX_ANSWER_BYTES:
            raise self.misshapen(f"gave an answer over the limit of {MAX_ANSWER_BYTES // 2**20} MiB")
        if status != 200:
            raise self._refusal(status, content)
        try:
            return kind.model_validate_json(content)
        except ValidationError:
            raise self.misshapen("gave an answer that is not the protocol's JSON") from None

    def _exchange(self, path: str, body: bytes | None) -> tuple[int, bytes]:
        """In a thread, since a socket's timeout covers neither the name's lookup nor an answer that trickles in."""
        url, seconds = urlsplit(self._served.address + path), max(min(SECONDS_AN_ANSWER, self._seconds_left), 0.001)
        connection = (HTTPSConnection if url.scheme == "https" else HTTPConnection)(url.netloc, timeout=seconds)
        headers = {"Content-Type": "application/json"}
        headers |= {"Authorization": f"Bearer {self._token}"} if self._token else {}
        answer: Future[tuple[int, bytes]] = Future()
        sockets: list[socket.socket] = []

        def exchange() -> None:
            try:
                with closing(connection):
                    connection.connect()
                    sockets.append(connection.sock)
                    connection.request("POST" if body else "GET", url.path, body, headers)
                    with connection.getresponse() as response:
                        answer.set_result((response.status, response.read(MAX_ANSWER_BYTES + 1)))
            except Exception as error:
                answer.set_exception(error)

        start = time.monotonic()
        threading.Thread(target=exchange, daemon=True).start()
        try:
            return answer.result(seconds)
        except TimeoutError:
            with suppress(OSError, IndexError):
                sockets[0].shutdown(socket.SHUT_RDWR)
            whole = f"{self._served.timeout_seconds} s for all its answers"
            limit = f"{SECONDS_AN_ANSWER} s for one answer" if seconds == SECONDS_AN_ANSWER else whole
            fix = "Check the server's load and the network policy, or raise served.timeoutSeconds."
            raise self._error("EndpointTooSlow", f"took over the limit of {limit}", fix, retryable=True) from None
        except (OSError, HTTPException, OverflowError, UnicodeError) as error:
            detail = f"cannot be reached: {self._quoted(str(error)) or type(error).__name__}"
            fix = "Check served.endpoint, and that the server is up. SSL_CERT_FILE names a private authority."
            raise self._error("EndpointUnreachable", detail, fix, retryable=True) from None
        finally:
            self._seconds_left -= time.monotonic() - start

    def _refusal(self, status: int, content: bytes) -> CannotJudge:
        if 300 <= status < 400:
            return self._error("EndpointRefused", f"redirects ({status})", "Give the server's final URL.")
        if status in (401, 403):
            return self._error("AccessDenied", f"refused access ({status})", f"Put its token in {TOKEN_VARIABLE}.")
        said = self._quoted(content.decode(errors="replace"))
        fix = "Check served.model and served.version, and read the server's log."
        return self._error(
            "EndpointRefused", f"answered {status}: {said}", fix, retryable=status == 429 or status > 500
        )

    def _described(self, tensors: list[_Tensor] | None) -> list[TensorInfo]:
        return [
            TensorInfo(
                each.name, _DTYPES.get(each.datatype, each.datatype), tuple(max(size, 0) or None for size in each.shape)
            )
            for each in tensors or []
        ]

    def _quoted(self, text: str) -> str:
        return " ".join(self._without_token(text)[:200].split())

    def _without_token(self, text: str) -> str:
        return text.replace(self._token, f"${TOKEN_VARIABLE}") if self._token else text

    def _error(self, reason: str, detail: str, fix: str, *, retryable: bool = False) -> CannotJudge:
        return CannotJudge(reason, f"{self._served.address} {self._without_token(detail)}.", fix, retryable=retryable)
