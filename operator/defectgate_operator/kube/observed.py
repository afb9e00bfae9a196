"""Everything that a decision about one test may depend on."""

from collections.abc import Sequence
from dataclasses import dataclass

from defectgate_api.report import RunError
from defectgate_api.status import Attempt
from defectgate_operator.kube.manifests import Json, is_owned_by


@dataclass(frozen=True)
class Observed:
    test: Json
    jobs: Sequence[Json] = ()
    """Only those that this very test owns, not an earlier one of the same name."""
    pods: Sequence[Json] = ()
    warning: str | None = None
    """The latest warning Event of a Job or pod that is slow to start."""
    rejection: RunError | None = None
    """Why the attempt's Job could not be created just now."""
    has_slot: bool = False
    slots: int = 0
    """With `has_slot`, how many: shards can hold several."""
    policies: Sequence[Json] = ()
    """Every DefectHeadPolicy of the test's namespace."""

    def job_of(self, attempt: Attempt) -> Json | None:
        named = (job for job in self.jobs if job["metadata"]["name"] == attempt.job_name)
        return next((job for job in named if attempt.job_uid in (None, job["metadata"]["uid"])), None)

    def pods_of(self, job_uid: str | None) -> list[Json]:
        return [pod for pod in self.pods if is_owned_by(pod, job_uid)]
