"""Runs with shards: their Indexed Job, their run slots and their limits."""

import random

import pytest

from defectgate_api.order import BAD_PART, EXIT_TRY_AGAIN, RunOrder
from defectgate_api.parsing import parse_spec
from defectgate_api.report import RunError
from defectgate_api.transport import encode
from defectgate_api.verdict import Receipt, Verdict
from defectgate_operator.kube.client import JOBS, PODS
from defectgate_operator.kube.manifests import dig, is_owned_by, merged
from tests.operator.scene import DIGEST, Scene, answer_to, owner_policy
from tests.operator.test_fairness import NO_NODE, Teams

DATASET = {"dataset": {"uri": "s3://data/survey"}}
INDEX = "batch.kubernetes.io/job-completion-index"


def sharded(count, **runner):
    return DATASET | {"runner": {"shards": count} | runner}


def error(reason, *, retryable=False):
    return RunError(reason=reason, detail="It went wrong.", remediation="", retryable=retryable)


def order_of(job):
    return RunOrder.model_validate_json(job["spec"]["template"]["spec"]["containers"][0]["env"][-1]["value"])


class Cluster(Teams):
    """With as much of the Job controller as keeps an Indexed Job's pods at its parallelism."""

    gpus = 99

    def stored(self, kind):
        return [each for (its_kind, _), each in self.api.objects.items() if its_kind == kind]

    def job(self, name):
        wanted = self.status(name)["run"]["attempt"]["jobName"]
        return next(job for job in self.stored(JOBS) if job["metadata"]["name"] == wanted)

    def pods_of(self, job, phase):
        pods = (pod for pod in self.stored(PODS) if is_owned_by(pod, job["metadata"]["uid"]))
        return {int(pod["metadata"]["annotations"][INDEX]): pod for pod in pods if pod["status"]["phase"] == phase}

    def at_work(self, name=None):
        jobs = [self.job(name)] if name else self.stored(JOBS)
        return sum(len(self.pods_of(job, "Running")) for job in jobs)

    def settle(self):
        while True:
            super().settle()
            version = self.api.version
            for job in self.stored(JOBS):
                if not (dig(job, "status", "conditions") or job["spec"].get("suspend")):
                    self._sync(job)
            if version == self.api.version:
                return

    def _sync(self, job):
        live = self.pods_of(job, "Running") | self.pods_of(job, "Pending")
        done = self.pods_of(job, "Succeeded")
        todo = [index for index in range(job["spec"].get("completions", 1)) if index not in live | done]
        width = job["spec"].get("parallelism", 1)
        for pod in list(live.values())[width:]:
            self.api.remove(PODS, pod)
        for index in todo[: max(0, width - len(live))]:
            metadata = {
                "name": f"{job['metadata']['name']}-{index}-{self.api.version}",
                "namespace": job["metadata"]["namespace"],
                "annotations": {INDEX: str(index)},
                "ownerReferences": [{"uid": job["metadata"]["uid"]}],
            }
            pod = merged(job["spec"]["template"], {"metadata": metadata, "status": NO_NODE | {"phase": "Pending"}})
            self.api.store(PODS, pod)
        for pod in list(self.pods_of(job, "Pending").values())[: self.gpus - self.at_work()]:
            self._set(pod, "Running", {"running": {"startedAt": self.now.isoformat()}})

    def _set(self, pod, phase, state):
        self.api.store(
            PODS, pod | {"status": {"phase": phase, "containerStatuses": [{"name": "runner", "state": state}]}}
        )

    def end(self, name, index=None, *, code=0, answer=None, job_status=None, **state):
        job = self.job(name)
        order, running = order_of(job), self.pods_of(job, "Running")
        if isinstance(answer, RunError):
            answer = Verdict.of_error(order.run_id, answer)
        elif code == 0:
            answer = answer_to(order) if order.purpose == "judge" else Receipt(run_id=order.run_id, note="")
        ended = {"exitCode": code, "message": encode(answer) if answer else "", **state}
        self._set(
            running[min(running) if index is None else index], "Failed" if code else "Succeeded", {"terminated": ended}
        )
        if code and order.purpose == "judge":
            job_status = failed()
        if job_status:
            self.api.store(JOBS, job | {"status": job_status})
        self.settle()

    def progress(self, name):
        shards = self.status(name)["run"]["shards"]
        return shards["done"], shards["running"]

    def purposes(self):
        return [order_of(job).purpose for job in self.stored(JOBS)]


def failed(**fields):
    return {"conditions": [{"type": "Failed", "status": "True", "reason": "MaxFailedIndexesExceeded"}], **fields}


@pytest.fixture
def cluster():
    cluster = Cluster(slots=4)
    cluster.add("ml", "survey", **sharded(3))
    return cluster


def test_shards_run_side_by_side_and_then_one_pod_judges(cluster):
    status = cluster.status("survey")
    assert (status["phase"], status["message"]) == ("Running", "Shards: 0 of 3 done, 3 at work.")
    assert cluster.operator.slots.load() == {"admitted": 3, "blocked": 0, "queued": 0}
    for done in (1, 2):
        cluster.end("survey")
        assert (cluster.progress("survey"), cluster.operator.slots.load()["admitted"]) == ((done, 3 - done), 3 - done)
    cluster.end("survey")
    judge = cluster.job("survey")
    assert (order_of(judge).shards.count, "completions" in judge["spec"]) == (3, False)
    assert cluster.operator.slots.load()["admitted"] == 1
    cluster.end("survey")
    status = cluster.status("survey")
    assert (status["phase"], status["run"]["attempts"], cluster.progress("survey")) == ("Passed", 1, (3, 0))
    assert cluster.purposes() == ["embed", "judge"]


def test_a_lost_shard_is_redone_alone_in_the_same_attempt(cluster):
    cluster.end("survey", 0)
    cluster.end("survey", 1, code=137)
    assert (cluster.progress("survey"), cluster.purposes()) == ((1, 2), ["embed"])
    assert cluster.status("survey")["run"]["attempts"] == 0


def test_a_restart_takes_the_run_up_even_if_the_finished_pods_are_gone(cluster):
    cluster.end("survey", 0)
    job = cluster.job("survey")
    for pod in cluster.api.of(PODS):
        cluster.api.remove(PODS, pod)
    complete = {"completedIndexes": "0-2", "conditions": [{"type": "Complete", "status": "True"}]}
    cluster.api.store(JOBS, job | {"status": complete})
    cluster.restart()
    assert cluster.operator.slots.load()["admitted"] == 2
    cluster.settle()
    assert (cluster.progress("survey"), cluster.purposes()) == ((3, 0), ["embed", "judge"])


@pytest.mark.parametrize(("reason", "next_purpose"), [(BAD_PART, "embed"), ("S3Unreachable", "judge")])
def test_only_a_bad_part_sends_a_retry_back_to_the_shards(cluster, reason, next_purpose):
    for _ in range(3):
        cluster.end("survey")
    cluster.end("survey", code=3, answer=error(reason, retryable=True))
    cluster.wait(1)
    assert (order_of(cluster.job("survey")).purpose, cluster.status("survey")["run"]["attempts"]) == (next_purpose, 1)


def test_a_lasting_fault_of_a_shard_goes_to_the_judging_pod(cluster):
    cluster.end("survey", 1, code=3, answer=error("BadCheckpoint"), job_status=failed(failedIndexes="1"))
    assert order_of(cluster.job("survey")).shards.error == error("BadCheckpoint")
    assert cluster.operator.slots.load()["admitted"] == 1
    assert cluster.purposes() == ["embed", "judge"]


@pytest.mark.parametrize(
    ("ending", "reason"),
    [
        ({"code": 137, "reason": "OOMKilled"}, "OOMKilled"),
        ({"code": 1, "job_status": failed(failedIndexes="1")}, "RunnerCrashed"),
        (
            {
                "code": EXIT_TRY_AGAIN,
                "answer": error("S3Error", retryable=True),
                "job_status": failed(failedIndexes="1"),
            },
            "S3Error",
        ),
    ],
)
def test_a_shard_that_cannot_finish_ends_the_run_and_is_named(cluster, ending, reason):
    cluster.end("survey", 1, **ending)
    status = cluster.status("survey")
    assert (status["phase"], status["reason"]) == ("Error", reason)
    assert status["message"].startswith("Shard 2 of 3: ")
    assert cluster.operator.slots.load()["admitted"] == 0


def test_each_shard_has_the_whole_run_timeout():
    cluster = Cluster(slots=1)
    cluster.add("ml", "survey", **sharded(3, runTimeoutSeconds=100, startTimeoutSeconds=10))
    for _ in range(2):
        cluster.wait(99)
        cluster.end("survey")
    cluster.wait(99)
    assert cluster.status("survey")["phase"] == "Running"
    cluster.wait(1)
    assert (cluster.status("survey")["reason"], cluster.api.of(JOBS)) == ("RunTimeout", [])


def test_shards_start_with_the_free_slots_and_take_more_after_the_runs_that_wait():
    cluster = Cluster(slots=3)
    cluster.add("ml", "first", "second")
    cluster.add("ml", "survey", **sharded(8))
    cluster.add("ml", "later")
    assert cluster.at_work("survey") == 1
    cluster.end("first")
    assert (cluster.at_work("survey"), cluster.at_work("later")) == (1, 1)
    cluster.end("second")
    cluster.end("later")
    assert (cluster.at_work("survey"), cluster.job("survey")["spec"]["parallelism"]) == (3, 3)


def test_free_slots_are_shared_between_namespaces():
    cluster = Cluster(slots=4)
    cluster.add("old", *"abcd")
    cluster.add("red", "red", **sharded(8))
    cluster.add("blue", "blue", **sharded(8))
    for name in "abcd":
        cluster.end(name)
    assert (cluster.at_work("red"), cluster.at_work("blue")) == (2, 2)


def test_shards_without_a_node_hold_no_slot_and_are_stopped_if_they_start_without_one():
    cluster = Cluster(slots=3)
    cluster.gpus = 1
    cluster.add("ml", "survey", **sharded(3))
    cluster.wait(10)
    assert cluster.operator.slots.load()["admitted"] == 1
    assert "No node can take" in cluster.status("survey")["message"]
    assert len(cluster.pods_of(cluster.job("survey"), "Pending")) == 2
    cluster.add("other", "a", "b")
    cluster.gpus = 99
    cluster.settle()
    assert (cluster.at_work("survey"), cluster.at_work()) == (1, 3)


def test_shards_that_never_start_end_in_their_cause():
    cluster = Cluster(slots=3)
    cluster.gpus = 0
    cluster.add("ml", "survey", **sharded(3, startTimeoutSeconds=60))
    cluster.wait(10)
    assert cluster.operator.slots.load() == {"admitted": 0, "blocked": 1, "queued": 0}
    cluster.wait(50)
    assert (cluster.status("survey")["phase"], cluster.status("survey")["reason"]) == ("Error", "Unschedulable")


def test_a_changed_spec_stops_shards_even_between_two_of_them():
    scene = Scene(**sharded(3))
    scene.step()
    scene.runner_ends()
    scene.pods[0]["metadata"]["annotations"] = {INDEX: "0"}
    earlier = scene.job
    scene.test["metadata"]["generation"] = 2
    scene.step()
    assert earlier not in scene.jobs


@pytest.mark.parametrize("seed", range(2))
def test_any_mix_of_runs_ends_and_never_exceeds_the_slots(seed):
    chance, cluster = random.Random(seed), Cluster(slots=3)
    names = [f"run-{number}" for number in range(4)]
    for name in names:
        cluster.add(chance.choice(["red", "blue"]), name, **sharded(chance.choice([1, 2, 5])))
    while unfinished := [name for name in names if cluster.status(name)["phase"] != "Passed"]:
        assert 0 < cluster.at_work() == cluster.operator.slots.load()["admitted"] <= 3
        name = chance.choice([each for each in unfinished if cluster.status(each)["phase"] == "Running"])
        is_lost = order_of(cluster.job(name)).purpose == "embed" and chance.random() < 0.2
        cluster.end(name, code=137 if is_lost else 0)
        if chance.random() < 0.2:
            cluster.restart()
            cluster.settle()


def test_the_job_repeats_each_shard_by_itself_and_ends_despite_sidecars():
    sidecar = {"name": "proxy", "image": "proxy"}
    scene = Scene({"templateDefaults": {"sidecars": [sidecar]}}, **sharded(16, retries=2))
    scene.test["metadata"]["name"] = "x" * 200
    scene.step(slots=5)
    spec = scene.job["spec"]
    assert (spec["completions"], spec["parallelism"], spec["backoffLimitPerIndex"]) == (16, 5, 2)
    assert [each["restartPolicy"] for each in spec["template"]["spec"]["initContainers"]] == ["Always"]
    assert len(f"{scene.job['metadata']['name']}0-255") <= 63


def test_a_job_in_a_kueue_queue_keeps_its_size():
    scene = Scene({"templateDefaults": {"queueName": "gpus"}}, **sharded(8))
    assert scene.step(slots=3).run.attempt.shard_slots.wanted == 3
    scene.job["spec"]["suspend"] = True
    status = scene.step(3600)
    assert (status.reason, status.run.attempt.shard_slots.held, scene.decision.resize) == ("Queued", 0, None)
    scene.job["spec"]["suspend"], scene.job["status"] = False, {"startTime": scene.now.isoformat()}
    assert (scene.step(slots=3).reason, scene.decision.resize) == ("Starting", None)


@pytest.mark.parametrize("spec", [{"runner": {"shards": 4}}, sharded(1)])
def test_the_synthetic_set_and_one_shard_need_one_pod(spec):
    scene = Scene(**spec)
    assert (scene.step().run.shards, scene.order.purpose, scene.order.shards) == (None, "judge", None)


def test_looking_for_a_new_checkpoint_needs_one_pod():
    pinned = merged(sharded(2), {"dataset": {"sha256": DIGEST}})
    scene = Scene(schedule="@hourly", onlyIfChanged=True, **pinned)
    scene.step()
    scene.job["status"] = {"completedIndexes": "0,1"}
    scene.step()
    scene.runner_passes()
    assert scene.step().phase == "Passed"
    assert (scene.step(3600).run.shards, scene.order.purpose) == (None, "look")


@pytest.mark.parametrize(
    ("settings", "policies", "reason", "source"),
    [
        ({"templateDefaults": {"maxShards": 3}}, [], "TooManyShards", "the runner template default allows 3"),
        ({"policy": {"maxShards": 3}}, [], "LooserThanPolicy", "the cluster's policy allows 3"),
        ({}, [owner_policy(maxShards=2, **DATASET)], "LooserThanPolicy", "DefectHeadPolicy owned allows 2"),
        ({"policy": {"maxShards": 3}}, [owner_policy(maxShards=9, **DATASET)], "LooserThanPolicy", "cluster's policy"),
        ({"specDefaults": {"store": None, "baseline": {"mode": "none"}}}, [], "NoStore", "nowhere to put their parts"),
    ],
)
def test_shards_are_held_to_the_limits(settings, policies, reason, source):
    scene = Scene(settings, policies, **sharded(4))
    status = scene.step()
    assert (status.reason, scene.jobs) == (reason, [])
    assert source in status.message


def test_shards_do_not_change_the_policy_that_a_pass_is_under():
    checkpoint = {"checkpoint": {"uri": "a.pt"}}
    assert parse_spec(checkpoint | sharded(4)).policy_sha256() == parse_spec(checkpoint | DATASET).policy_sha256()
