"""Reading Kubernetes objects as the API sends them."""

from datetime import datetime
from typing import Any, NamedTuple

Json = dict[str, Any]


class Key(NamedTuple):
    namespace: str
    name: str

    @classmethod
    def of(cls, manifest: Json) -> "Key":
        return cls(manifest["metadata"].get("namespace", ""), manifest["metadata"]["name"])

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


def dig(manifest: Any, *path: str) -> Any:
    for step in path:
        manifest = manifest.get(step) if isinstance(manifest, dict) else None
    return manifest


def moment(manifest: Json, *path: str) -> datetime | None:
    text = dig(manifest, *path)
    return datetime.fromisoformat(text) if text else None


def created(manifest: Json) -> datetime:
    return datetime.fromisoformat(manifest["metadata"]["creationTimestamp"])


def is_deleting(manifest: Json) -> bool:
    return "deletionTimestamp" in manifest["metadata"]


def is_owned_by(manifest: Json, uid: str | None) -> bool:
    return any(owner["uid"] == uid for owner in manifest["metadata"].get("ownerReferences", []))


def condition(manifest: Json, *types: str, status: str = "True") -> Json | None:
    conditions = dig(manifest, "status", "conditions") or []
    return next((each for each in conditions if each["type"] in types and each["status"] == status), None)


def without_field_managers(manifest: Json) -> Json:
    """They can be half of an object, and an update that leaves them out does not change them."""
    return manifest | {"metadata": {key: each for key, each in manifest["metadata"].items() if key != "managedFields"}}


def merged(base: Json, over: Json) -> Json:
    """Mappings merge key by key; any other value replaces the one under it."""
    return base | {
        key: merged(base[key], value) if isinstance(value, dict) and isinstance(base.get(key), dict) else value
        for key, value in over.items()
    }
