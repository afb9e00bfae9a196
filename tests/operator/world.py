"""An operator at work on the fake API server, with a clock and runners that the test moves."""

import math
from datetime import timedelta
from unittest import mock

from defectgate_api.order import RunOrder
from defectgate_api.transport import encode
from defectgate_operator.controller import reconciler
from defectgate_operator.kube.client import JOBS, LEDGERS, PODS, TESTS
from defectgate_operator.kube.manifests import Key, merged
from tests.operator.fake_api import FakeApi, Operator
from tests.operator.scene import START, answer_to, config

KEY = Key("ml", "candidate")
WATCHES = (TESTS, JOBS, PODS)


class World:
    """One test, whose checkpoint's name is the result that its runner gives."""

    def __init__(self, result="PASS", settings=None, **spec):
        self.now, self.settings, self._spec = START, {"retryBackoffSeconds": 0} | (settings or {}), spec
        self.api = FakeApi(lambda: self.now)
        self.apply(result)
        self.restart()

    @property
    def test(self):
        return self.api.objects[TESTS, KEY]

    @property
    def jobs_made(self):
        return [name for kind, name in self.api.created if kind == JOBS]

    def restart(self):
        self.operator = Operator(self.api, config(**self.settings))

    def apply(self, result):
        earlier = self.api.objects.get((TESTS, KEY)) or {"metadata": KEY._asdict() | {"generation": 0}}
        generation = {"generation": earlier["metadata"]["generation"] + 1}
        spec = self._spec | {"checkpoint": {"uri": result}}
        self.api.store(TESTS, merged(earlier, {"metadata": generation, "spec": spec}))

    def recreate(self, result):
        self.api.remove(TESTS, self.test)
        self.apply(result)

    def turn(self, seconds=0, key=KEY):
        self.now += timedelta(seconds=seconds)
        with mock.patch.object(reconciler, "current_time", return_value=self.now):
            return self.operator.turn(key)

    def turns_together(self, keys):
        with mock.patch.object(reconciler, "current_time", return_value=self.now):
            self.operator.turns_together(keys)

    def catch_up(self, key=KEY):
        """Lets the operator hear everything and do what is due."""
        for _ in range(2):
            self.operator.retry_ledgers()
            self.operator.hear(*WATCHES)
            self.operator.burst.release(math.inf)
            self.turn(1, key)

    def judge(self, result=None, key=KEY):
        self.catch_up(key)
        self.runners(end=True, result=result)
        self.catch_up(key)

    def runners(self, *, end, result=None):
        for job in (job for job in self.api.of(JOBS) if "status" not in job):
            template, times = job["spec"]["template"], dict.fromkeys(("startedAt", "finishedAt"), self.now.isoformat())
            order = RunOrder.model_validate_json(template["spec"]["containers"][0]["env"][-1]["value"])
            message = encode(answer_to(order, result or order.spec["checkpoint"]["uri"]))
            state = {"terminated": {"exitCode": 0, "message": message, **times}} if end else {"running": times}
            owned = {"uid": f"pod-{job['metadata']['uid']}", "ownerReferences": [{"uid": job["metadata"]["uid"]}]}
            pod = merged(template, {"metadata": Key.of(job)._asdict() | owned})
            self.api.store(PODS, pod | {"status": {"containerStatuses": [{"name": "runner", "state": state}]}})
            if end:
                self.api.store(JOBS, job | {"status": {"conditions": [{"type": "Complete", "status": "True"}]}})

    def assert_judged_once(self, phase="Passed"):
        (ledger,) = self.api.of(LEDGERS)
        runs = sum(ledger["status"]["triggers"]["release"]["runs"].values())
        assert (self.test["status"]["phase"], len(self.jobs_made), runs) == (phase, 1, 1)
