"""What the operator asks of a runner pod."""

from typing import Any, Literal

from pydantic import Field

from defectgate_api.policy.bound import GateBound
from defectgate_api.report import RunError
from defectgate_api.stored import Stored

ORDER_VARIABLE = "DEFECTGATE_ORDER"
# A Secret's keys arrive under this prefix, so that one named LD_PRELOAD or PYTHONPATH has no effect.
SECRET_PREFIX = "DEFECTGATE_SECRET_"

Purpose = Literal["judge", "embed", "look", "preflight"]
"""judge runs the gate; embed does one shard's work for it; look reports the checkpoint's digest; preflight tries the
credentials, store and device."""

# A shard's exit code for a fault that may pass. Its Job runs it again after this one, and not after an ERROR's.
EXIT_TRY_AGAIN = 75
BAD_PART = "BadPart"
"""The reason of a judging pod that cannot use what the shards stored. The next attempt begins with the shards."""


class ShardOrder(Stored):
    count: int
    test: str
    """The test's name. It has one run at a time, so the parts of its other runs are of no use."""
    error: RunError | None = None
    """For the judging pod, the lasting fault that stopped the shards."""


class RunOrder(Stored):
    purpose: Purpose = "judge"
    run_id: str
    attempt: int = 1
    may_be_retried: bool = False
    pipeline_id: str | None = None
    scope: str
    scheduled: bool = False
    shards: ShardOrder | None = None
    spec: dict[str, Any]
    bounds: list[GateBound] = Field([])
    allowed_paths: list[str] = Field([])
    secret_keys: list[str] = Field([])
    answer_path: str = "/dev/termination-log"

    def to_variable(self) -> str:
        # The kubelet expands $(NAME) in a variable's value, which would copy a credential into the author's text.
        return self.model_dump_json(exclude_none=True).replace("$", r"\u0024")
