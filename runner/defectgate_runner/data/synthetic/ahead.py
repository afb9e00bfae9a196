"""Draws the suite in another process while this one imports PyTorch. A thread would only take turns with the import."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import cast

import numpy as np

from defectgate_api.spec import Profile, SmokeTestSpec
from defectgate_runner.data.synthetic.sets import suite
from defectgate_runner.data.tiles import Loader


@dataclass(frozen=True)
class Drawing:
    process: subprocess.Popen[bytes]
    path: Path

    def loaders(self) -> list[Loader] | None:
        """In the order of `TileSet.loaders`; None if the other process failed."""
        if self.process.wait():
            return None
        return [partial(np.asarray, tile) for tile in np.load(self.path, mmap_mode="r")]


@contextmanager
def drawing_ahead(spec: SmokeTestSpec, workdir: Path) -> Iterator[Drawing | None]:
    if spec.dataset or spec.profile == "full" or "torch" in sys.modules:
        yield None
        return
    path = workdir / "tiles.npy"
    # -P keeps the working folder, which may be a pull request's checkout, off the import path.
    command = [sys.executable, "-P", "-m", __name__, str(path), spec.profile, *spec.model.defects]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            yield Drawing(process, path)
        finally:
            process.kill()


if __name__ == "__main__":
    target, profile, *classes = sys.argv[1:]
    np.save(target, [load() for load in suite(classes, cast("Profile", profile)).loaders])
