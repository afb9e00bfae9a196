"""An Indexed Job of real runners, with real DINOv2 weights and a real S3 server."""

import pytest

from defectgate_api.report import Report
from defectgate_operator.kube.manifests import merged
from tests.cluster.rig import images
from tests.cluster.rig.s3 import S3
from tests.cluster.rig.subjects import acting
from tests.cluster.rig.waiting import until
from tests.support.gate import assert_same, write_images

pytestmark = pytest.mark.cluster

SIDECAR = {"name": "proxy", "image": images.reference("operator"), "command": ["sleep", "infinity"]}
VALUES = {
    "maxConcurrentRuns": 2,
    "templates": {
        "default": {
            "stores": ["s3://models/gate"],
            "env": [{"name": "AWS_EC2_METADATA_DISABLED", "value": "true"}, {"name": "OMP_NUM_THREADS", "value": "1"}],
            "sidecars": [SIDECAR | {"imagePullPolicy": "Never"}],
        },
        "stand-in": {"stores": ["s3://models/gate"]},
    },
}
IN_STORE = {"store": {"uri": "s3://models/gate"}, "baseline": {"mode": "auto"}}
INDEX = "batch.kubernetes.io/job-completion-index"


@pytest.fixture(scope="module")
def s3(cluster, space, small_model, tmp_path_factory):
    cluster.image("runner-cpu")
    server, folder = S3(space), write_images(tmp_path_factory.mktemp("images"), 48, 101)
    files = {f"set/{path.name}": path.read_bytes() for path in folder.iterdir()}
    server.upload(files | {"good.pt": small_model.checkpoint.read_bytes(), "empty.pt": b""})
    space.apply(server.secret("defectgate-s3", server.endpoint("s3")))
    return server


@pytest.fixture(scope="module")
def spec(s3, small_model):
    return IN_STORE | {
        "checkpoint": {"uri": "s3://models/good.pt"},
        "model": small_model.spec,
        "dataset": {"uri": "s3://models/set/labels.csv"},
        "profile": "quick",
        "credentialsSecret": "defectgate-s3",
        "runner": {"gpus": 0, "shards": 2},
    }


def report_of(s3, status):
    (content,) = s3.download(status["reportUri"].removeprefix("s3://models/")).values()
    return Report.model_validate_json(content)


def test_a_killed_shard_is_redone_alone_and_the_verdict_is_that_of_one_pod(release, space, s3, spec):
    other = space.create("other", acting("wait+pass", **IN_STORE))
    other.running_pod()
    test = space.create("survey", spec)
    job = test.reaches("Running", run__shards__running=1)["run"]["attempt"]["jobName"]
    assert space.cluster.get("job", job, space.flag)["spec"]["parallelism"] == 1

    other.let_go()
    test.reaches("Running", run__shards__running=2)
    assert release.metric("active_runs", state="admitted") == [2]
    space.kubectl("delete", "pod", f"--selector=job-name={job},{INDEX}=1", "--wait=false")
    release.kill()
    release.await_ready()

    status = test.ends_as("Passed", "GatePassed")
    assert (status["run"]["attempts"], status["run"]["shards"]["done"]) == (1, 2)
    counts = space.cluster.get("job", job, space.flag)["status"]
    assert (counts["succeeded"], counts["failed"], counts["completedIndexes"]) == (2, 1, "0,1")
    assert s3.download(f"gate/cluster/{space.name}/parts/") == {}

    # On another channel, which shares no cached embeddings.
    single = space.create("single", merged(spec, {"runner": {"shards": 1}, "baseline": {"channel": "single"}}))
    report = report_of(s3, status)
    assert any(note.startswith("2 shards scored 48 tiles") for note in report.notes)
    assert_same(report, report_of(s3, single.ends_as("Passed", "GatePassed")))


def test_a_broken_checkpoint_fails_for_its_own_cause(space, spec):
    test = space.create("empty", merged(spec, {"checkpoint": {"uri": "s3://models/empty.pt"}}))
    status = test.ends_as("Failed", "GateFailed")
    assert (status["failures"]["fatal"], status["run"]["attempts"]) == (1, 1)
    assert status["run"]["shards"]["error"]["reason"] == "BadCheckpoint"
    until(lambda: all(pod["status"]["phase"] != "Running" for pod in test.owned("pods")), "its pods to stop")


def test_shards_over_a_quota_give_up_their_slots_and_are_stopped_if_they_start_without_one(release, space, new_space):
    limited = new_space("quota")
    limited.kubectl("create", "quota", "few", "--hard=pods=1")
    until(lambda: limited.cluster.get("resourcequota", "few", limited.flag).get("status"), "the quota to count")
    sharded = {"dataset": {"uri": "s3://models/set"}, "runner": {"shards": 2}}
    test = limited.create("survey", acting("wait+pass", **IN_STORE, **sharded))
    status = test.reaches("Running", run__attempt__shardSlots__held=1)
    assert "exceeded quota" in status["message"]

    other, job = space.create("later", acting("wait+pass", **IN_STORE)), status["run"]["attempt"]["jobName"]
    other.running_pod()
    limited.kubectl("delete", "quota", "few")
    until(lambda: limited.cluster.get("job", job, limited.flag)["spec"]["parallelism"] == 1, "the Job to shrink")
    until(lambda: len(test.owned("pods")) == 1, "the further shard to stop")
    other.let_go()
    test.reaches("Running", run__shards__running=2, run__attempt__shardSlots__held=2)
    assert "failed" not in limited.cluster.get("job", job, limited.flag)["status"]
    test.delete()
