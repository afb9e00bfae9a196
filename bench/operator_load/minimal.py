"""The baseline: a Kopf operator that creates a Job for each new test and copies its pod's result to the status.

It has no queue, deadlines, retries, Events, ledger or metrics. It gets the Job's spec from the variable JOB_SPEC.
"""

import json
import os
from typing import Any

import kopf
from kubernetes.aio import client, config

from defectgate_api import names
from defectgate_api.transport import decode

JOB_SPEC = json.loads(os.environ["JOB_SPEC"])


@kopf.on.startup()
async def connect(settings: kopf.OperatorSettings, memo: kopf.Memo, **_: Any) -> None:
    settings.posting.enabled = False
    settings.persistence.progress_storage = kopf.AnnotationsProgressStorage()
    settings.watching.label_selectors["v1", "pods"] = "test"
    connection = client.Configuration(client_session_kwargs={"trust_env": False})
    await config.load_kube_config(client_configuration=connection)
    memo.api = client.ApiClient(connection)


async def send(api: client.ApiClient, method: str, path: str, body: Any, kind: str = "application/json") -> None:
    # Plain JSON, which is faster than the client's models.
    response = await api.call_api(method, api.configuration.host + path, {"Content-Type": kind}, body)
    text = await response.read()
    if response.status >= 300 and response.status != 409:
        raise kopf.TemporaryError(text.decode(), delay=1)


@kopf.on.create(names.GROUP, names.VERSION, names.PLURAL)
async def launch(name: str, namespace: str | None, memo: kopf.Memo, **_: Any) -> None:
    template = JOB_SPEC["template"] | {"metadata": {"labels": {"test": name}}}
    job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}}
    job["spec"] = JOB_SPEC | {"template": template}
    kopf.append_owner_reference(job)
    await send(memo.api, "POST", f"/apis/batch/v1/namespaces/{namespace}/jobs", job)


@kopf.on.event("v1", "pods")
async def copy_result(
    namespace: str | None, labels: kopf.Labels, status: kopf.Status, memo: kopf.Memo, **_: Any
) -> None:
    # The pod's phase follows its container's end only a second later.
    ended = next((each["state"].get("terminated") for each in status.get("containerStatuses", [])), None)
    if ended and not memo.get("copied"):
        verdict = decode(ended["message"]).to_json()
        path = f"/apis/{names.API_VERSION}/namespaces/{namespace}/{names.PLURAL}/{labels['test']}/status"
        await send(memo.api, "PATCH", path, {"status": verdict | {"phase": "Passed"}}, "application/merge-patch+json")
        memo.copied = True
