import gc
import os
import sys
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import pytest
from hypothesis import settings

os.environ |= {"AWS_EC2_METADATA_DISABLED": "true", "HF_HUB_DISABLE_TELEMETRY": "1", "MLFLOW_DISABLE_TELEMETRY": "true"}
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# Threads that spin while they wait would slow the other test process down.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
# `defectgate run` reads its branch and commit from these, and the tests must not depend on where they run.
for variable in [name for name in os.environ if name.startswith(("GITHUB_", "GITLAB_", "CI_"))]:
    del os.environ[variable]

# As in the command itself: importing PyTorch makes many lasting objects, and collecting over them takes seconds.
gc.set_threshold(200_000)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

# A quarter of the usual tokens keeps the real weights quick, and still tells the defects apart.
SMALL_MODEL = {"backbone": "vit_small_patch14_dinov2", "imageSize": 112}


@dataclass(frozen=True)
class Subject:
    checkpoint: Path
    spec: dict
    fake: bool = False

    def tensors(self):
        import torch

        return torch.load(self.checkpoint, weights_only=True)

    def damaged(self, path, edit):
        import torch

        tensors = self.tensors()
        edit(tensors)
        torch.save(tensors, path)
        return path


@pytest.fixture(scope="session")
def small_model(tmp_path_factory):
    """Real DINOv2-S weights under a head that passes the gate."""
    from defectgate_api.parsing import parse_spec
    from defectgate_runner.progress import silent
    from defectgate_runner.request import RunRequest
    from defectgate_runner.training.recipe import Recipe
    from defectgate_runner.training.train import save_checkpoint, train

    path = tmp_path_factory.mktemp("model") / "checkpoint.pt"
    request = RunRequest(parse_spec({"checkpoint": {"uri": str(path)}, "model": SMALL_MODEL}), device="cpu")
    save_checkpoint(train(request, Recipe(synthetic_tiles=240, epochs=40), silent).tensors, path)
    return Subject(path, SMALL_MODEL)


@pytest.fixture(scope="session")
def fake_model(tmp_path_factory):
    import torch

    from tests.support.fake_backend import FAKE_MODEL, trained_tensors

    path = tmp_path_factory.mktemp("model") / "fake.pt"
    torch.save(trained_tensors(), path)
    return Subject(path, FAKE_MODEL, fake=True)


@cache
def _suite(classes, profile, fake):
    """Each tile is drawn once for all tests."""
    from defectgate_runner.data.synthetic.sets import suite
    from tests.support.fake_backend import loaded_by, with_fake_pixels

    tiles = suite(list(classes), profile)
    return (
        with_fake_pixels(tiles)
        if fake
        else loaded_by(tiles, [replace(each, load=cache(each.load)) for each in tiles.loaders])
    )


@pytest.fixture
def subject(request, monkeypatch):
    """The model under test: the fake backend's for a test marked `fake_backend`, and else the real one."""
    from tests.support.fake_backend import FakeBlueprint

    fake = request.node.get_closest_marker("fake_backend") is not None
    monkeypatch.setattr("defectgate_runner.data.selection.suite", lambda names, size: _suite(tuple(names), size, fake))
    if fake:
        monkeypatch.setattr("defectgate_runner.backends.choice.blueprint_for", FakeBlueprint)
    return request.getfixturevalue("fake_model" if fake else "small_model")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        real = "subject" in item.fixturenames and not item.get_closest_marker("fake_backend")
        if real or "small_model" in item.fixturenames:
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def shared_store(tmp_path_factory):
    """One store for all tests, so that they share its embeddings. Each test has its own modelName in it."""
    return tmp_path_factory.mktemp("store")


@pytest.fixture
def judge(subject, shared_store, tmp_path):
    from defectgate_api.parsing import parse_spec
    from defectgate_runner.gate import run_gate
    from defectgate_runner.request import RunRequest

    def run(checkpoint=None, *, scheduled=False, **fields):
        artifact = checkpoint if isinstance(checkpoint, dict) else {"uri": str(checkpoint or subject.checkpoint)}
        spec = {"modelName": tmp_path.name, "checkpoint": artifact, "store": {"uri": str(shared_store)}} | fields
        spec["model"] = subject.spec | fields.get("model", {})
        spec["baseline"] = {"mode": "auto"} | fields.get("baseline", {})
        return run_gate(RunRequest(parse_spec(spec), tmp_path, device="cpu", scheduled=scheduled))

    return run


@pytest.fixture(autouse=True)
def _private_data_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data-home"))


@pytest.fixture(scope="session")
def minio_server(tmp_path_factory):
    from tests.support.minio import running_minio

    with running_minio(tmp_path_factory.mktemp("minio")) as server:
        yield server


@pytest.fixture
def minio(minio_server, monkeypatch):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in minio_server.environment.items():
        monkeypatch.setenv(name, value)
    return minio_server


@dataclass
class Finished:
    code: int
    out: str
    err: str


@pytest.fixture
def defectgate(capsys, monkeypatch, tmp_path):
    """Runs the command in this process, in an empty folder."""
    from defectgate_runner.cli import main

    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["defectgate", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return Finished(stopped.value.code, *capsys.readouterr())

    return run
