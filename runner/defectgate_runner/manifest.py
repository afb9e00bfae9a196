"""Reads a manifest file: a DefectHeadSmokeTest or a DefectHeadPolicy, alone or among other resources."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from defectgate_api.names import API_VERSION, KIND
from defectgate_api.parsing import SpecError, suggest

MAX_MANIFEST_BYTES = 2**20
_MAX_NODES, _MAX_DEPTH = 100_000, 32
_TOP_LEVEL = ("apiVersion", "kind", "metadata", "spec", "status")


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            # PyYAML would keep the last one, and a second `gate:` block would silently undo the first.
            if key.value in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value} is given twice", problem_mark=key.start_mark)
            seen.add(key.value)
        return super().construct_mapping(node, deep)


# Kubernetes reads 1e-5 as a number and 2027-01-02 as text; PyYAML does the opposite.
_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"^[-+]?\d+(\.\d*)?[eE][-+]?\d{1,2}$"), list("-+0123456789")
)
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)


def read_spec(path: Path, kind: str = KIND) -> dict[str, Any]:
    documents = [document for document in _documents(path) if isinstance(document, dict)]
    ours = [document for document in documents if document.get("kind") == kind]
    if not ours and any("spec" in document and "kind" not in document for document in documents):
        raise SpecError(f"{path} has a spec and no kind; put `apiVersion: {API_VERSION}` and `kind: {kind}` above it")
    if len(ours) != 1:
        kinds = ", ".join(str(document.get("kind"))[:80] for document in documents[:10]) or "nothing"
        raise SpecError(f"{path} must hold exactly one resource of kind {kind}; it holds {kinds}")
    resource = _without_nulls(ours[0], iter(range(_MAX_NODES)), 0)
    if unknown := [str(key)[:80] for key in resource if key not in _TOP_LEVEL]:
        raise SpecError(f"{unknown[0]}: unknown field; indent it under spec, or: {suggest(unknown[0], _TOP_LEVEL)}")
    if resource.get("apiVersion") != API_VERSION:
        raise SpecError(f"apiVersion must be {API_VERSION}")
    if not isinstance(spec := resource.get("spec"), dict):
        raise SpecError(f"spec: give a mapping with at least {'checkpoint.uri' if kind == KIND else 'modelName'}")
    return spec


def _documents(path: Path) -> list[Any]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_MANIFEST_BYTES + 1)
        if len(content) > MAX_MANIFEST_BYTES:
            raise SpecError(f"{path} is over the limit of 1 MiB for a manifest; a checkpoint is given without -f")
        return list(yaml.load_all(content, _Loader))
    except OSError as error:
        raise SpecError(f"cannot read {path}: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise SpecError(f"{path}{line} is not valid YAML: {error.problem}") from None
    except yaml.YAMLError:
        raise SpecError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except RecursionError:
        raise SpecError(f"{path} is nested more than {_MAX_DEPTH} deep") from None


def _without_nulls(node: Any, budget: Iterator[int], depth: int) -> Any:
    """Drops empty fields as the API server does. The budget stops aliases from multiplying a small file."""
    if next(budget, None) is None or depth > _MAX_DEPTH:
        raise SpecError(f"the manifest holds more than {_MAX_NODES:,} values, or is nested more than {_MAX_DEPTH} deep")
    if isinstance(node, dict):
        return {key: _without_nulls(value, budget, depth + 1) for key, value in node.items() if value is not None}
    return [_without_nulls(item, budget, depth + 1) for item in node] if isinstance(node, list) else node
