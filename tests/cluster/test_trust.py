"""Whoever may create a test gains no other power, and the operator has little of its own."""

import json

import pytest

from tests.cluster.rig.release import ACCOUNT, NAME, STAND_IN
from tests.cluster.rig.subjects import acting, manifest

pytestmark = pytest.mark.cluster

VALUES = {"templates": {"reserved": STAND_IN | {"namespaces": ["somewhere-else"]}}}


def may(cluster, user, space, action):
    return cluster.attempt("kubectl", "auth", "can-i", *action.split(), space.flag, f"--as={user}").returncode == 0


@pytest.mark.parametrize("field", ["image", "command", "env", "serviceAccountName", "volumes", "priorityClassName"])
def test_an_author_cannot_set_the_pod(space, field):
    test = space.create(field.lower(), acting("pass", runner={field: "mine"}))
    assert f"spec.runner.{field}: unknown field" in test.ends_as("Error", "InvalidSpec")["message"]
    assert not test.owned("jobs")


@pytest.mark.parametrize(
    ("name", "fields", "reason"),
    [
        ("other-secret", {"credentialsSecret": "database"}, "SecretNotAllowed"),
        ("reserved", {"runner": {"template": "reserved"}}, "TemplateNotAllowed"),
        ("unknown", {"runner": {"template": "unknown"}}, "TemplateNotAllowed"),
        ("own-store", {"store": {"uri": "s3://models/mine"}}, "StoreNotAllowed"),
        ("no-store", {"baseline": {"mode": "auto"}}, "NoStore"),
    ],
)
def test_what_the_administrator_has_not_provided_is_refused(space, name, fields, reason):
    test = space.create(name, acting("pass", **fields))
    test.ends_as("Error", reason)
    assert not test.owned("jobs")


def test_an_author_cannot_write_a_verdict_or_a_ledger(cluster, space):
    space.kubectl("create", "rolebinding", "author", f"--clusterrole={NAME}-author", "--user=author")
    forged = manifest("forged", acting("fail")) | {"status": {"phase": "Passed", "observedGeneration": 1}}
    created = cluster.kubectl("create", space.flag, "--as=author", "-o=json", "--filename=-", stdin=json.dumps(forged))
    assert json.loads(created)["status"] == {"observedGeneration": -1}
    assert may(cluster, "author", space, "list dhl")
    for action in ("patch dhst --subresource=status", "patch dhl", "create dhl", "delete dhl", "create jobs"):
        assert not may(cluster, "author", space, action), action


def test_the_operator_holds_only_what_it_needs(cluster, space):
    assert may(cluster, ACCOUNT, space, "create jobs")
    secrets = (f"{verb} secrets" for verb in ("get", "list", "watch"))
    for action in (*secrets, "update dhst", "patch dhst", "update dhl", "patch dhl", "get pods --subresource=log"):
        assert not may(cluster, ACCOUNT, space, action), action
    assert "*" not in json.dumps(cluster.get("clusterrole", NAME)["rules"])


def test_both_pods_are_confined(cluster, release, space):
    """Their namespaces enforce Pod Security `restricted`, or neither would be running."""
    test = space.create("confined", acting("wait"))
    pods = [(space.name, test.running_pod()), (NAME, release.pods()[0]["metadata"]["name"])]

    def inside(pod, script):
        return cluster.kubectl("exec", f"--namespace={pod[0]}", pod[1], "--", "sh", "-c", script).strip()

    for pod in pods:
        assert inside(pod, "id -u") == "65532"
        assert inside(pod, "grep ' / overlay ' /proc/mounts").split()[3].startswith("ro,")
    token = "test -e /var/run/secrets/kubernetes.io/serviceaccount/token && echo token || echo none"
    assert [inside(pod, token) for pod in pods] == ["none", "token"]
    assert inside(pods[1], "pip list --format=freeze | grep -Eic '^(torch|numpy|pandas|kopf)=='") == "1"


def test_every_log_line_is_json(release, space):
    space.create("logged", acting("pass")).ends_as("Passed", "GatePassed")
    lines = [json.loads(line) for line in release.log().splitlines()]
    assert [line["reason"] for line in lines if line.get("test") == f"{space.name}/logged"][-1] == "GatePassed"
