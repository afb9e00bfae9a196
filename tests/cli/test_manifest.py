import pytest

from defectgate_runner.cli.common import request_from

HEADER = "apiVersion: defectgate.io/v1alpha1\nkind: DefectHeadSmokeTest\nmetadata: {name: a}\n"
SPEC = "spec:\n  checkpoint: {uri: model.pt}\n"
ALIASES = "  a0: &a0 [1]\n" + "".join(f"  a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(9))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            HEADER + "spec:\n  checkpoint: {uri: a, sha265: b}\n",
            "spec.checkpoint.sha265: unknown field, did you mean sha256",
        ),
        (HEADER + "spec:\n  checkpont: {uri: a}\n", "did you mean checkpoint"),
        (HEADER + SPEC + "  model_name: a\n", "did you mean modelName"),
        (HEADER + SPEC + "  profile: fast\n", "'quick', 'smoke' or 'full'"),
        (HEADER + SPEC + "  gate: {maxWarnings: many}\n", "spec.gate.maxWarnings"),
        (HEADER + SPEC + "  gate: {overrides: {macro_f1: {min: .nan}}}\n", "finite"),
        (HEADER + SPEC + "  gate: {overrides: {macrof1: {min: 0.5}}}\n", "did you mean macro_f1"),
        (HEADER + SPEC + "  model: {threshold: [0.5, 0.5]}\n", "2 values for 5 classes"),
        (HEADER + SPEC + "  source: {commit: 1234567}\n", "quote a value"),
        (HEADER + SPEC + "  profile: full\n  profile: quick\n", "line 7 is not valid YAML: profile is given twice"),
        (HEADER + SPEC + "gate: {maxWarnings: 0}\n", "indent it under spec"),
        (HEADER + "spec:\n\tcheckpoint: a\n", "line 5"),
        (HEADER.replace("v1alpha1", "v2") + SPEC, "apiVersion must be"),
        (HEADER + SPEC + "---\n" + HEADER + SPEC, "exactly one"),
        ("", "it holds nothing"),
        ("spec: {profile: quick}", "put `apiVersion: defectgate.io/v1alpha1` and `kind: DefectHeadSmokeTest` above"),
        (HEADER + SPEC + ALIASES, "more than 100,000 values"),
        ("[" * 5000, "nested more than"),
        ("#" * 2**20 + "\n", "limit of 1 MiB"),
    ],
    ids=lambda value: value[-40:],
)
def test_a_bad_manifest_exits_2_and_names_the_mistake(defectgate, tmp_path, text, message):
    (tmp_path / "test.yaml").write_text(text)
    finished = defectgate("run", "-f", "test.yaml")
    assert finished.code == 2
    assert message in finished.err


@pytest.mark.parametrize(
    "content",
    [
        (HEADER + SPEC).replace("\n", "\r\n").encode("utf-8-sig"),
        (HEADER + SPEC).encode("utf-16"),
        f"# comment\n---\nkind: Secret\n---\n{HEADER}{SPEC}  gate:\n---\n".encode(),
    ],
)
def test_a_manifest_as_people_save_it_reads_the_same(tmp_path, content):
    (tmp_path / "saved.yaml").write_bytes(content)
    assert request_from(tmp_path / "saved.yaml", None, "cpu").spec == request_from(None, "model.pt", "cpu").spec


def test_numbers_and_dates_are_read_as_kubernetes_reads_them(tmp_path):
    more = "  modelName: 2027-01-02\n  gate: {overrides: {softmax_sum: {max: 1e-4}}}\n"
    (tmp_path / "test.yaml").write_text(HEADER + SPEC + more)
    spec = request_from(tmp_path / "test.yaml", None, "cpu").spec
    assert (spec.model_name, spec.gate.overrides["softmax_sum"].max) == ("2027-01-02", 1e-4)


def test_paths_start_from_the_manifest_unless_given_on_the_command_line(tmp_path, monkeypatch):
    (tmp_path / "deploy").mkdir()
    (manifest := tmp_path / "deploy/test.yaml").write_text(HEADER + SPEC)
    monkeypatch.chdir(tmp_path)
    for checkpoint, expected in ((None, "deploy/model.pt"), ("new.pt", "new.pt")):
        request = request_from(manifest, checkpoint, "cpu")
        assert request.local_path(request.spec.checkpoint.uri) == tmp_path / expected
