"""Which of a test's Jobs have served their purpose."""

from datetime import datetime, timedelta

from defectgate_api.status import Attempt
from defectgate_operator.config import Config
from defectgate_operator.job.pods import container_states
from defectgate_operator.job.shards import finished_shards, is_sharded
from defectgate_operator.kube.manifests import Json, condition, created, is_deleting, moment
from defectgate_operator.kube.observed import Observed


def spent_jobs(
    observed: Observed, current: Attempt | None, config: Config, now: datetime
) -> tuple[list[Json], datetime | None]:
    """The Jobs to delete now, and when the next one is due. The latest finished ones stay a while for their logs."""
    in_use = observed.job_of(current) if current else None
    others = [job for job in observed.jobs if job is not in_use and not is_deleting(job)]
    spent, expiries = [], list[datetime]()
    for job in sorted(others, key=created, reverse=True):
        ended = _end(job, observed.pods_of(job["metadata"]["uid"]))
        expiry = ended and ended + timedelta(seconds=config.job_retention_seconds)
        if expiry and expiry > now and len(expiries) < config.keep_jobs:
            expiries.append(expiry)
        else:
            spent.append(job)
    return spent, min(expiries, default=None)


def _end(job: Json, pods: list[Json]) -> datetime | None:
    """When the Job stopped holding a node, or None while it, or a sidecar, still does or yet might."""
    if ended := condition(job, "Complete", "Failed"):
        return moment(ended, "lastTransitionTime") or created(job)
    # Between two shards, all of a Job's pods have ended.
    if is_sharded(job) and len(finished_shards(job, pods)) < job["spec"]["completions"]:
        ending = condition(job, "FailureTarget")
        return (moment(ending, "lastTransitionTime") or created(job)) if ending else None
    states = [container_states(pod).get(each["name"], {}) for pod in pods for each in pod["spec"]["containers"]]
    if states and all("terminated" in state for state in states):
        return max(moment(state, "terminated", "finishedAt") or created(job) for state in states)
    return None
