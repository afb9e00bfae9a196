"""Every check, with causes before their symptoms: findings of one severity are listed in this order."""

from collections.abc import Iterator
from typing import Any

from defectgate_runner.checks.accuracy import ACCURACY
from defectgate_runner.checks.artifact import ARTIFACT, LOADING
from defectgate_runner.checks.base import CLASS_SLOT, Check, Family
from defectgate_runner.checks.causes import CAUSES, REFERENCE
from defectgate_runner.checks.distribution import DISTRIBUTION
from defectgate_runner.checks.domain import DOMAIN
from defectgate_runner.checks.drift import DRIFT, PUBLISHED
from defectgate_runner.checks.ensemble import ENSEMBLE, MEMBERS, REVIEW_COLUMNS
from defectgate_runner.checks.forward import FORWARD
from defectgate_runner.checks.leakage import LEAKAGE
from defectgate_runner.checks.regression import LATENCY, REGRESSION
from defectgate_runner.checks.structure import STRUCTURE
from defectgate_runner.checks.table import TABLE
from defectgate_runner.checks.weights import FINITE, WEIGHTS

FAMILIES: tuple[Family[Any], ...] = (
    ARTIFACT,
    LOADING,
    FINITE,
    STRUCTURE,
    WEIGHTS,
    FORWARD,
    MEMBERS,
    PUBLISHED,
    DRIFT,
    REFERENCE,
    LEAKAGE,
    CAUSES,
    DISTRIBUTION,
    REGRESSION,
    ACCURACY,
    ENSEMBLE,
    TABLE,
    REVIEW_COLUMNS,
    DOMAIN,
    LATENCY,
)


def instances(family: Family[Any], classes: list[str]) -> Iterator[tuple[str, Check[Any], str]]:
    """The id, check and class of each assertion that the family makes."""
    for check in family.checks:
        for name in classes if CLASS_SLOT in check.id else [""]:
            yield check.id.replace(CLASS_SLOT, name), check, name
