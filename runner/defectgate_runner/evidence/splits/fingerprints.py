"""Recognises a picture after it was saved in another format, quality or size."""

import io

import numpy as np
from PIL import Image

from defectgate_runner.data.images import open_image, whole_picture
from defectgate_runner.errors import CannotJudge
from defectgate_runner.progress import Progress

_CELLS = 32
_DECODED_PIXELS = 512 * 512
# Below a tenth of a grey level, a sign is rounding and not texture.
_FAINTEST = 0.1
_FEWEST_SIGNS = 300
_SAME_PICTURE = 0.7
_BLOCK = 2048
# With fewer than about 400 of the 961 signs, unrelated pictures would often have to be compared in full.
_SCREENED_SIGNS = 420
_ROUNDING = 1e-3


def fingerprint(content: bytes) -> np.ndarray | None:
    """The signs of the fine texture in a thumbnail. None if the picture has too little of it."""
    pixels = _pixels(content)
    if min(pixels.shape[:2]) < _CELLS:
        return None
    cells = np.asarray(Image.fromarray(pixels).convert("F").resize((_CELLS, _CELLS), Image.Resampling.BILINEAR))
    # Differencing along both axes removes what one camera gives to all its pictures: gradients, and sensor stripes.
    texture = np.diff(np.diff(cells, axis=0), axis=1).ravel()
    signs = np.where(abs(texture) > _FAINTEST, np.sign(texture), 0).astype(np.int8)
    return signs if np.count_nonzero(signs) >= _FEWEST_SIGNS else None


def same_pictures(wanted: dict[str, np.ndarray], among: dict[str, np.ndarray], progress: Progress) -> dict[str, str]:
    """For each wanted picture that is among the others, the name that it has there."""
    names, other_names, found = list(wanted), list(among), {}
    for first_other in range(0, len(among), _BLOCK):
        progress("Looking for re-encoded copies", first_other, len(among))
        others = _directions([among[name] for name in other_names[first_other : first_other + _BLOCK]])
        screen = _shortened(others).T
        for first in range(0, len(wanted), _BLOCK):
            own = _directions([wanted[name] for name in names[first : first + _BLOCK]])
            near = np.flatnonzero((_shortened(own) @ screen).max(axis=1) >= _SAME_PICTURE - _ROUNDING)
            for row, likeness in zip(near, own[near] @ others.T, strict=True):
                if likeness.max() >= _SAME_PICTURE:
                    found[names[first + row]] = other_names[first_other + likeness.argmax()]
    return found


def _directions(fingerprints: list[np.ndarray]) -> np.ndarray:
    signs = np.array(fingerprints, np.float32)
    signs /= np.sqrt(np.einsum("ij,ij->i", signs, signs))[:, None]
    return signs


def _shortened(directions: np.ndarray) -> np.ndarray:
    """The first signs, then the length of the rest. The product of two of these is never below that of the wholes."""
    first, rest = directions[:, :_SCREENED_SIGNS], directions[:, _SCREENED_SIGNS:]
    return np.column_stack([first, np.sqrt(np.einsum("ij,ij->i", rest, rest))])


def is_blank(content: bytes) -> bool:
    """All black or all white, as the padding around a mosaic is. Two such tiles are alike without being copies."""
    try:
        pixels = _pixels(content)
    except CannotJudge:
        return False
    return bool(pixels.max() == 0 or pixels.min() == 255)


def _pixels(content: bytes) -> np.ndarray:
    with open_image(io.BytesIO(content)) as image:
        return whole_picture(image, _DECODED_PIXELS)
