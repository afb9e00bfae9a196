"""The fingerprints that an earlier run took, so that an unchanged image is not decoded again."""

import hashlib
import io

import numpy as np
from PIL import Image

from defectgate_runner.data.probes import probe_images
from defectgate_runner.digests import digest_of
from defectgate_runner.evidence.context import Context
from defectgate_runner.evidence.remembered import recall, remember
from defectgate_runner.evidence.splits.fingerprints import fingerprint


class KnownFingerprints:
    def __init__(self, context: Context) -> None:
        assert context.spec.dataset is not None
        # A probe's fingerprint is part of the name, so that those which were taken in another way are never read.
        probe = _of_a_probe()
        self._context, self._record = context, np.dtype([("file", "V32"), ("signs", np.int8, probe.shape)])
        self._name = f"fingerprints/{digest_of(context.spec.dataset.uri, context.spec.profile, probe.tolist())}"
        self._earlier = {
            record["file"].tobytes(): record["signs"]
            for content in recall(context, self._name)
            if len(content) % self._record.itemsize == 0
            for record in np.frombuffer(content, self._record)
        }
        self._taken: dict[bytes, np.ndarray] = {}
        self._too_plain = np.zeros_like(probe)

    def of(self, content: bytes) -> np.ndarray | None:
        """As `fingerprint`."""
        digest = hashlib.sha256(content).digest()
        signs = self._earlier[digest] if digest in self._earlier else fingerprint(content)
        self._taken[digest] = self._too_plain if signs is None else signs
        return self._taken[digest] if self._taken[digest].any() else None

    def save(self) -> None:
        if self._taken.keys() - self._earlier.keys():
            remember(self._context, self._name, b"".join(key + each.tobytes() for key, each in self._taken.items()))


def _of_a_probe() -> np.ndarray:
    file = io.BytesIO()
    Image.fromarray(probe_images()[0]).save(file, "BMP")
    signs = fingerprint(file.getvalue())
    assert signs is not None
    return signs
