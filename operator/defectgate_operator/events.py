"""Kubernetes Events: the ones that the operator writes, and the warnings that it reads."""

import asyncio
import hashlib
import logging
from collections import defaultdict
from datetime import datetime, timedelta

from defectgate_api import names
from defectgate_api.status import SmokeTestStatus
from defectgate_operator.kube import EVENTS, ApiError, Kube
from defectgate_operator.manifests import Json, Key, created

_GOOD_NEWS = {"Queued", "Starting", "Running", "Suspended", "GatePassed"}
# A restart announces a verdict this fresh once more, in case it came between the status and its Event.
_FRESH = timedelta(minutes=10)
_SETTLING = timedelta(seconds=2)
_SHARED_FOR = timedelta(seconds=5)
_START_FAILURES = {"FailedCreate", "FailedMount", "FailedAttachVolume", "FailedCreatePodSandBox"}

logger = logging.getLogger(__name__)


class Announcer:
    def __init__(self, kube: Kube) -> None:
        self._kube = kube
        self._last: dict[Key, str] = {}

    async def announce(self, test: Json, status: SmokeTestStatus, now: datetime) -> None:
        """Log the status and post it as an Event, once for each reason in each attempt."""
        if not (status.reason and status.message) or (status.run and status.run.look_only):
            return
        if now - (status.completion_time or now) < _FRESH:
            await self.post(test, status, status.reason, status.message, now)

    async def post(self, test: Json, status: SmokeTestStatus, reason: str, message: str, now: datetime) -> None:
        key, uid = Key.of(test), test["metadata"]["uid"]
        step = (status.run.number, status.run.attempts) if status.run else ()
        # The name makes a repeat a conflict, whichever operator process posts it.
        identity = repr((uid, status.observed_generation, step, reason))
        name = f"defectgate.{hashlib.sha256(identity.encode()).hexdigest()[:24]}"
        if self._last.get(key) == name:
            return
        event = {
            "metadata": {"namespace": key.namespace, "name": name},
            "involvedObject": {"apiVersion": names.API_VERSION, "kind": names.KIND, "uid": uid, **key._asdict()},
            "type": "Normal" if reason in _GOOD_NEWS else "Warning",
            "reason": reason,
            "message": message,
            "source": {"component": "defectgate"},
            "firstTimestamp": now.isoformat(),
            "lastTimestamp": now.isoformat(),
            "count": 1,
        }
        context = {"test": str(key), "phase": status.phase, "reason": reason, "run": status.run and status.run.id}
        try:
            await self._kube.create(EVENTS, event)
            logger.info("%s", message, extra=context)
        except ApiError as error:
            if error.is_refusal:
                logger.warning("%s (The Event was refused: %s)", message, error, extra=context)
            elif not error.is_conflict:
                raise
        self._last[key] = name

    def forget(self, key: Key) -> None:
        self._last.pop(key, None)


class StartWarnings:
    """Any list of Events makes the API server read all of the namespace's, so its late Jobs and pods share one."""

    def __init__(self, kube: Kube) -> None:
        self._kube = kube
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._lists: dict[str, tuple[datetime, dict[str, str]]] = {}

    async def about(self, late: Json | None, now: datetime, *, fresh: bool) -> str | None:
        """Why a Job has no pod, or a pod no container, if Kubernetes has said."""
        if late is None or now - created(late) < _SETTLING:
            return None
        namespace = late["metadata"]["namespace"]
        async with self._locks[namespace]:
            self._lists = {name: each for name, each in self._lists.items() if now - each[0] < _SHARED_FOR}
            if namespace not in self._lists or (fresh and self._lists[namespace][0] < now):
                listed = now, await self._latest(namespace)
                self._lists[namespace] = listed
            return self._lists[namespace][1].get(late["metadata"]["uid"])

    async def _latest(self, namespace: str) -> dict[str, str]:
        events = self._kube.each(EVENTS, namespace, fieldSelector="type=Warning")
        warnings = [event async for event in events if event.get("reason") in _START_FAILURES]
        warnings.sort(key=lambda event: event.get("lastTimestamp") or "")
        return {event["involvedObject"].get("uid"): str(event.get("message")) for event in warnings}
