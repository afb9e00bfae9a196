"""Where each checkpoint of a model stands, with no I/O: its ledgers, the policy in force and the time decide."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from defectgate_api.ledger import CheckpointVerdict, LedgerEntry, LedgerSpec
from defectgate_operator.ledger.copies import LedgerCopy

Standing = Literal["passed", "failed", "outdated"]
"""Outdated is a pass that was not under the policy in force."""


@dataclass(frozen=True)
class ModelStanding:
    checkpoints: dict[str, Standing]
    """By digest, those that were judged last first."""
    waived_until: dict[str, datetime]

    def of(self, digest: str) -> Standing | Literal["waived", "unknown"]:
        judged = self.checkpoints.get(digest)
        return "waived" if judged != "passed" and digest in self.waived_until else judged or "unknown"


def model_standing(
    ledgers: Sequence[LedgerCopy], policy_of: Callable[[LedgerSpec], str | None], now: datetime
) -> ModelStanding:
    """A workload names no channel, so the ledgers of all of a model's channels are read as one."""
    verdicts = [(verdict, ledger.spec) for ledger in ledgers for verdict in ledger.checkpoints()]
    released = {verdict.checkpoint_sha256 for verdict, _ in verdicts if verdict.trigger != "branch"}
    # Times are in whole seconds, and of two verdicts in one second the failure holds.
    verdicts.sort(key=lambda pair: (pair[0].time, pair[0].gate_result == "FAIL"), reverse=True)
    checkpoints: dict[str, Standing] = {}
    for verdict, ledger in verdicts:
        digest = verdict.checkpoint_sha256
        if checkpoints.get(digest) in ("passed", "failed"):
            continue
        if verdict.gate_result == "PASS":
            checkpoints[digest] = (
                "passed" if verdict.binds and verdict.owner_policy_sha256 == policy_of(ledger) else "outdated"
            )
        # An experiment on a branch does not withdraw what a release has shown.
        elif verdict.trigger != "branch" or digest not in released:
            checkpoints[digest] = "failed"
    # In order of expiry, so that the longest of a checkpoint's waivers holds.
    waived = sorted((pair for ledger in ledgers for pair in _waived(ledger, now)), key=lambda pair: pair[1])
    return ModelStanding(checkpoints, dict(waived))


def _waived(ledger: LedgerCopy, now: datetime) -> Iterator[tuple[str, datetime]]:
    """A waiver may name the whole model, and a workload names only its checkpoint."""
    if not ledger.spec.waivers:
        return
    # The latest runs too, since one that ended in an Error has no place among the verdicts.
    judged: list[CheckpointVerdict | LedgerEntry] = [
        *ledger.checkpoints(),
        *(totals.latest for totals in ledger.totals().values()),
    ]
    for waiver in ledger.spec.waivers:
        if waiver.in_force(now):
            heads = (each.checkpoint_sha256 for each in judged if each.model_sha256 == waiver.sha256)
            yield next(filter(None, heads), waiver.sha256), waiver.expires
