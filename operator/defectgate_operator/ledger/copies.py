"""What the operator keeps in memory of each ledger."""

import zlib
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from pydantic import TypeAdapter

from defectgate_api.ledger import CheckpointVerdict, LedgerSpec, LedgerStatus, TriggerTotals
from defectgate_api.notice import Notice
from defectgate_operator.ledger.checkpoints import checkpoint_verdicts

_TOTALS = TypeAdapter(dict[str, TriggerTotals])
_CHECKPOINTS = TypeAdapter(list[CheckpointVerdict])


class LedgerCopy(NamedTuple):
    """Its bulk is read only when it changes, and as compressed JSON takes a twentieth of the memory."""

    spec: LedgerSpec
    packed_totals: bytes
    packed_checkpoints: bytes
    notices: Sequence[Notice]
    unrecorded: int = 0

    @classmethod
    def of(cls, spec: LedgerSpec, status: LedgerStatus) -> "LedgerCopy":
        bulk = _TOTALS.dump_json(status.triggers), _CHECKPOINTS.dump_json(checkpoint_verdicts(status))
        totals, checkpoints = (zlib.compress(each, 1) for each in bulk)
        return cls(spec, totals, checkpoints, status.notices)

    def totals(self) -> dict[str, TriggerTotals]:
        return _TOTALS.validate_json(zlib.decompress(self.packed_totals))

    def checkpoints(self) -> list[CheckpointVerdict]:
        return _CHECKPOINTS.validate_json(zlib.decompress(self.packed_checkpoints))

    def has_work_left(self, now: datetime) -> bool:
        waived = any(waiver.in_force(now) for waiver in self.spec.waivers)
        return waived or any(notice.state == "Pending" for notice in self.notices)
