"""Prometheus' text format.

prometheus_client sorts and escapes every label of every sample, which for a thousand models holds up the operator for
seconds at each scrape. Here the labels that samples share are escaped once.
"""

from collections.abc import Iterable
from typing import Literal

Sample = tuple[str, float]
"""Labels as `labelled` gives them, and the value."""

_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})


def labelled(**labels: str) -> str:
    return ",".join(f'{name}="{value.translate(_ESCAPES)}"' for name, value in labels.items())


def heading(name: str, kind: Literal["gauge", "counter", "histogram"], description: str) -> str:
    return f"# HELP defectgate_{name} {description}\n# TYPE defectgate_{name} {kind}\n"


def lines(name: str, samples: Iterable[Sample]) -> str:
    return "".join([f"defectgate_{name}{{{labels}}} {float(value)}\n" for labels, value in samples])


def gauge(name: str, description: str, samples: Iterable[Sample]) -> str:
    return heading(name, "gauge", description) + lines(name, samples)
