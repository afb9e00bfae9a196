import os
import secrets
from pathlib import Path

import pytest

from tests.cluster.rig import cluster as clusters
from tests.cluster.rig.node import why_not_here
from tests.cluster.rig.recorder import Recorder
from tests.cluster.rig.release import Release
from tests.cluster.rig.subjects import Space
from tests.support.needs import need

pytest.register_assert_rewrite("tests.cluster.rollouts", "tests.cluster.rig.application")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """There is one node, so with `--dist loadgroup` one worker runs all of these."""
    for item in items:
        if item.path.is_relative_to(Path(__file__).parent):
            item.add_marker(pytest.mark.xdist_group("cluster"))


@pytest.fixture(scope="package")
def cluster():
    lacking = None if os.environ.get(clusters.CONTEXT_VARIABLE) else why_not_here()
    need(lacking is None, f"{lacking}; or name a cluster in {clusters.CONTEXT_VARIABLE}")
    with clusters.started() as started:
        yield started


@pytest.fixture
def node(cluster):
    need(cluster.node, "it disturbs the node or the control plane, which it does only to the tests' own")
    return cluster.node


@pytest.fixture(scope="package")
def installed(cluster, request):
    release = Release(cluster)
    if any(
        item.path.name in ("test_real_runner.py", "test_rollouts.py", "test_shards.py", "test_walkthrough.py")
        for item in request.session.items
    ):
        cluster.prepare_image("runner-cpu")
    yield release
    release.uninstall()


@pytest.fixture(scope="module")
def release(installed, request):
    """The operator, with the chart values in the module's VALUES."""
    installed.configure(**getattr(request.module, "VALUES", {}))
    return installed


@pytest.fixture(scope="module")
def new_space(cluster, release):
    recorder, spaces = Recorder(cluster), []

    def make(purpose):
        space = Space(cluster, recorder, f"{purpose}-{secrets.token_hex(3)}")
        spaces.append(space)
        return space

    yield make
    recorder.stop()
    cluster.kubectl("delete", "namespaces", *(space.name for space in spaces), "--wait=false", "--ignore-not-found")


@pytest.fixture(scope="module")
def space(new_space):
    return new_space("tests")
