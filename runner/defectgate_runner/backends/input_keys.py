"""Names each input of a network by what decides its pixels, without decoding it where that can be avoided."""

import hashlib
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np
import PIL

from defectgate_runner.backends.device import environment
from defectgate_runner.backends.preprocess import RESIZING, Prepared, Preprocessor
from defectgate_runner.data.tiles import Loader, Sourced
from defectgate_runner.digests import digest_of

Input = Callable[[], Prepared]

_PACKAGE = Path(__file__).parents[1]


class InputKeys:
    def __init__(self, preprocessor: Preprocessor) -> None:
        self._preprocessor = preprocessor

    def needs_pixels(self, load: Loader) -> bool:
        """A team's own preprocessing may change at any time, so only its result can be trusted."""
        return self._preprocessor.custom is not None or not isinstance(load, Sourced)

    def keyed(self, load: Loader) -> tuple[bytes, Input]:
        if self.needs_pixels(load):
            pixels = self._prepared(load)
            return hashlib.sha256(pixels.tobytes()).digest(), lambda: pixels
        assert isinstance(load, Sourced)
        return hashlib.sha256(f"{_digest_of_code()} {load.source}".encode()).digest(), partial(self._prepared, load)

    def _prepared(self, load: Loader) -> Prepared:
        return self._preprocessor.prepare(load())


def input_settings(preprocessor: Preprocessor) -> object:
    """What else decides a network's output, beside the network itself and the input's key."""
    fields = preprocessor.model.model_dump(include={"image_size", "mean", "std", "precision", *RESIZING})
    return fields, environment(preprocessor.device)


@cache
def _digest_of_code() -> str:
    """Of all that draws, decodes and resizes. A version number of our own would rely on somebody raising it."""
    files = [*sorted((_PACKAGE / "data").rglob("*.py")), _PACKAGE / "backends" / "preprocess.py"]
    code = hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
    return digest_of(code, PIL.__version__, cv2.__version__, np.__version__)
