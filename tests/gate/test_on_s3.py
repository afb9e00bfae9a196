import json
import socket

import pytest

from tests.support.gate import failures

pytestmark = pytest.mark.slow


@pytest.fixture
def bucket(minio, subject):
    name = minio.bucket()
    minio.client.upload_file(str(subject.checkpoint), name, "v1/checkpoint.pt")
    return name


@pytest.fixture
def judge_s3(judge, bucket, images):
    defaults = {"store": {"uri": f"s3://{bucket}/gate"}, "dataset": {"uri": str(images)}, "profile": "quick"}
    return lambda key="v1/checkpoint.pt", **fields: judge(f"s3://{bucket}/{key}", **defaults | fields)


def test_checkpoint_reports_and_embeddings_all_live_in_s3(judge_s3, minio, bucket):
    first, second = judge_s3(), judge_s3()
    assert first.gate_result == second.gate_result == "PASS"
    assert second.baseline.baseline.run_id == first.run_id
    assert second.inference.computed == 2  # the probes that every run computes
    stored = minio.client.get_object(Bucket=bucket, Key=first.report_uri.removeprefix(f"s3://{bucket}/"))
    assert json.load(stored["Body"])["run_id"] == first.run_id


@pytest.mark.fake_backend
def test_a_missing_object_fails_and_a_missing_store_is_an_error(judge_s3):
    assert failures(judge_s3("v2/checkpoint.pt")) == ["checkpoint_file_exists"]
    assert judge_s3(store={"uri": "s3://no-such-bucket/gate"}).error.reason == "StoreUnavailable"


@pytest.mark.fake_backend
def test_denied_credentials_are_an_error_that_keeps_the_secret(judge_s3, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "a-wrong-secret")
    report = judge_s3()
    assert (report.gate_result, report.error.reason, report.error.retryable) == ("ERROR", "AccessDenied", False)
    assert "a-wrong-secret" not in report.model_dump_json()


@pytest.mark.fake_backend
def test_a_server_that_is_down_is_worth_a_retry(judge_s3, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{closed.getsockname()[1]}")
        error = judge_s3().error
    assert (error.reason, error.retryable) == ("S3Unreachable", True)


@pytest.mark.fake_backend
def test_read_only_access_serves_a_branch_but_cannot_promote(judge_s3, minio, monkeypatch):
    statement = {"Effect": "Allow", "Action": ["s3:GetObject", "s3:ListBucket"], "Resource": ["arn:aws:s3:::*"]}
    policy = json.dumps({"Version": "2012-10-17", "Statement": [statement]})
    role = {"RoleArn": "arn:minio:iam:::role/reader", "RoleSessionName": "reader", "Policy": policy}
    keys = minio.service("sts").assume_role(**role)["Credentials"]
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", keys["AccessKeyId"])
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", keys["SecretAccessKey"])
    monkeypatch.setenv("AWS_SESSION_TOKEN", keys["SessionToken"])
    branch = judge_s3(source={"branch": "feature"})
    assert (branch.gate_result, branch.report_uri) == ("PASS", None)
    assert "not stored" in branch.notes[-1]
    assert judge_s3().error.reason == "AccessDenied"
