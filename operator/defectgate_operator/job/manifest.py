"""Builds a runner Job."""

import hashlib
import re

from defectgate_api import names
from defectgate_api.order import ORDER_VARIABLE, SECRET_PREFIX, Purpose, RunOrder, ShardOrder
from defectgate_api.spec import SmokeTestSpec
from defectgate_operator.config import Config, Template
from defectgate_operator.kube.manifests import Json, Key, merged
from defectgate_operator.policy.effective_spec import EffectiveSpec

RUNNER_CONTAINER = "runner"
QUEUE_LABEL = "kueue.x-k8s.io/queue-name"

_CACHE_PATH = "/cache"
_LABELS = {"app.kubernetes.io/name": "defectgate-runner", "app.kubernetes.io/managed-by": "defectgate"}
_POD_SECURITY = {
    "runAsNonRoot": True,
    "runAsUser": 65532,
    "runAsGroup": 65532,
    "fsGroup": 65532,
    "fsGroupChangePolicy": "OnRootMismatch",
    "seccompProfile": {"type": "RuntimeDefault"},
}
_CONTAINER_SECURITY = {
    "allowPrivilegeEscalation": False,
    "readOnlyRootFilesystem": True,
    "capabilities": {"drop": ["ALL"]},
}
_THREADS_FROM_LIMIT = {"name": "OMP_NUM_THREADS", "valueFrom": {"resourceFieldRef": {"resource": "limits.cpu"}}}
# The operator enforces the deadlines. The Job's own frees the GPU if the operator is down.
_BACKSTOP_SECONDS = 60


def job_name(test_name: str, run_id: str, attempt: int, purpose: Purpose) -> str:
    """Short enough for a shard's host name, which adds its index."""
    stem = re.sub(r"[^a-z0-9]+", "-", test_name)[:40].strip("-")
    return f"{stem}-{run_id[:10]}-{'s' if purpose == 'embed' else ''}{attempt}"


def pipeline_id(test: Key, spec: SmokeTestSpec) -> str:
    return spec.source.pipeline_id or str(test)


def pod_shape(spec: SmokeTestSpec, *, look_only: bool) -> str:
    """Within a namespace, what keeps one pod from starting keeps every pod of that shape from starting."""
    needs = spec.runner.model_dump(include={"template", "gpus", "resources"}), spec.credentials_secret, look_only
    return hashlib.sha256(repr(needs).encode()).hexdigest()[:12]


def build_job(
    test: Key,
    effective: EffectiveSpec,
    template: Template,
    config: Config,
    *,
    purpose: Purpose,
    run_id: str,
    attempt: int = 1,
    may_be_retried: bool = False,
    scheduled: bool = False,
    owner_uid: str | None = None,
    shards: ShardOrder | None = None,
) -> Json:
    order = RunOrder(
        purpose=purpose,
        run_id=run_id,
        attempt=attempt,
        may_be_retried=may_be_retried,
        pipeline_id=pipeline_id(test, effective.spec),
        scope=f"{config.cluster_name}/{test.namespace}",
        scheduled=scheduled,
        shards=shards,
        spec=effective.written,
        bounds=effective.in_force.bounds,
        allowed_paths=template.allowed_paths,
        secret_keys=template.secret_keys,
    )
    # None of the test's own labels is copied: Argo CD would take the Job for one of its own, and prune it.
    labels = _LABELS | ({names.OWNER_LABEL: owner_uid} if owner_uid else {})
    owner = {"apiVersion": names.API_VERSION, "kind": names.KIND, "name": test.name, "uid": owner_uid}
    limits = effective.spec.runner
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {
            "namespace": test.namespace,
            "name": job_name(test.name, run_id, attempt, purpose),
            "labels": labels | ({QUEUE_LABEL: template.queue_name} if template.queue_name else {}),
            "ownerReferences": [owner | {"controller": True}] if owner_uid else [],
        },
        "spec": {
            "backoffLimit": 0,
            "activeDeadlineSeconds": limits.start_timeout_seconds + limits.run_timeout_seconds + _BACKSTOP_SECONDS,
            # An evicted pod is soon gone; this leaves the cause on the Job.
            "podFailurePolicy": {"rules": [{"action": "FailJob", "onPodConditions": [{"type": "DisruptionTarget"}]}]},
            "template": {
                "metadata": {"labels": template.pod_labels | labels, "annotations": template.pod_annotations},
                "spec": _pod(effective.spec, template, order),
            },
        },
    }


def _pod(spec: SmokeTestSpec, template: Template, order: RunOrder) -> Json:
    cache = [{"name": "cache", **template.cache_volume}] if template.cache_volume else []
    sidecars = [merged({"securityContext": _CONTAINER_SECURITY}, sidecar) for sidecar in template.sidecars]
    placement = {
        "serviceAccountName": template.service_account_name,
        "runtimeClassName": template.runtime_class_name,
        "priorityClassName": template.priority_class_name,
        "nodeSelector": template.node_selector,
        "tolerations": template.tolerations,
        "affinity": template.affinity,
        "imagePullSecrets": template.image_pull_secrets,
    }
    return {key: value for key, value in placement.items() if value} | {
        "restartPolicy": "Never",
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "terminationGracePeriodSeconds": 2,
        "securityContext": _POD_SECURITY | template.pod_security_context,
        "containers": [_runner(spec, template, order), *sidecars],
        "volumes": [{"name": "tmp", "emptyDir": {}}, *cache, *template.volumes],
    }


def _runner(spec: SmokeTestSpec, template: Template, order: RunOrder) -> Json:
    gpus = 0 if order.purpose == "look" else spec.runner.gpus
    resources = merged(template.resources, spec.runner.resources.model_dump(exclude_none=True))
    if gpus:
        resources = merged(resources, {side: {template.gpu_resource: str(gpus)} for side in ("requests", "limits")})
    variables = {ORDER_VARIABLE: order.to_variable()}
    mounts = [{"name": "tmp", "mountPath": "/tmp"}]
    if template.cache_volume:
        variables["XDG_CACHE_HOME"] = _CACHE_PATH
        mounts.append({"name": "cache", "mountPath": _CACHE_PATH})
    # PyTorch would start a thread for each of the node's cores, and the limit would throttle them all.
    threads = [_THREADS_FROM_LIMIT] if "cpu" in resources.get("limits", {}) else []
    secret = spec.credentials_secret
    return {
        "name": RUNNER_CONTAINER,
        "image": template.image if gpus else template.cpu_image,
        "imagePullPolicy": template.image_pull_policy,
        "command": template.command,
        "env": [*threads, *template.env, *({"name": name, "value": value} for name, value in variables.items())],
        "envFrom": [{"prefix": SECRET_PREFIX, "secretRef": {"name": secret}}] if secret else [],
        "resources": resources,
        "securityContext": _CONTAINER_SECURITY,
        "volumeMounts": [*mounts, *template.volume_mounts],
    }
