"""One model's records on one channel."""

import hashlib
import re
from collections.abc import Iterator
from datetime import datetime
from functools import partial
from typing import TypeVar
from urllib.parse import quote

from pydantic import ValidationError

from defectgate_api.record import Record
from defectgate_api.report import Report, RunError
from defectgate_api.spec.policy import Acceptance
from defectgate_runner.baseline.records import BaselineState, RunRecord, Validated
from defectgate_runner.errors import CannotJudge
from defectgate_runner.request import RunRequest
from defectgate_runner.store.blobs import Blobs
from defectgate_runner.threads import in_threads

R = TypeVar("R", bound=Record)

_INTERRUPTED = RunError(
    reason="PromotionInterrupted",
    detail="The model passed, but the run ended before it became the baseline.",
    remediation="Run the gate again.",
    retryable=True,
)


def segment(text: str) -> str:
    """Users' text as exactly one folder name."""
    return re.sub(r"^\.", "%2E", quote(text, safe=""))


def scope_folder(request: RunRequest) -> str:
    return "/".join(segment(part) for part in request.scope.split("/"))


class History:
    def __init__(self, blobs: Blobs, request: RunRequest) -> None:
        self.blobs = blobs
        spec = request.spec
        self.folder = f"{scope_folder(request)}/models/{segment(spec.model_name)}/{segment(spec.baseline.channel)}"

    def report_uri(self, run_id: str) -> str:
        return self.blobs.uri(self._report_key(run_id, "json"))

    def report(self, run_id: str) -> Report | None:
        report = self._read(Report, self._report_key(run_id, "json"))
        if report and report.baseline and not self.took_effect(report.baseline.sequence, run_id, report.timestamp):
            return report.as_error(_INTERRUPTED)
        return report

    def record(self, report: Report, page: str) -> None:
        """Tries every write before it raises, so that one bad folder does not lose the run."""
        name = f"{report.timestamp:%Y%m%dT%H%M%S.%f}-{segment(report.run_id)}"
        # The report goes last: once it exists, a retry returns it and writes nothing more.
        contents = {
            f"{self.folder}/runs/{name}.json": RunRecord.of(report).model_dump_json(),
            self._report_key(report.run_id, "html"): page,
            self._report_key(report.run_id, "json"): report.model_dump_json(),
        }
        troubles = []
        for key, content in contents.items():
            try:
                self.blobs.put(key, content.encode())
            except CannotJudge as trouble:
                troubles.append(trouble)
        if troubles:
            raise troubles[0]

    def runs(self, limit: int | None = None) -> list[RunRecord]:
        def read(key: str) -> RunRecord:
            run = self._require(RunRecord, key)
            if self.took_effect(run.sequence, run.run_id, run.timestamp):
                return run
            return run.model_copy(update={"gate_result": "ERROR", "summary": _INTERRUPTED.detail, "promoted": False})

        return list(in_threads(read, self._latest("runs", limit)))

    def took_effect(self, sequence: int | None, run_id: str, timestamp: datetime) -> bool:
        """A run is recorded before it is promoted, so only the audit trail can confirm a promotion."""
        if sequence is None:
            return True
        entry = self._read(BaselineState, self._entry_key(sequence))
        return entry is not None and (entry.baseline.run_id, entry.baseline.timestamp) == (run_id, timestamp)

    def audit_trail(self, limit: int | None = None) -> Iterator[BaselineState]:
        """Oldest first."""
        return self._entries(self._latest("baseline", limit))

    def state(self) -> BaselineState | None:
        return next(self.audit_trail(1), None)

    def has_accepted(self, acceptance: Acceptance) -> bool:
        accepted = (entry.baseline for entry in self._entries(self._latest("baseline")[::-1]))
        return any(
            each.accepted_because == acceptance.reason and acceptance.sha256 in each.digests for each in accepted
        )

    def advance(self, before: BaselineState | None, after: BaselineState) -> bool:
        """Compare and swap: only one run can write the entry that follows `before`."""
        if before:
            for digest in before.baseline.digests:
                self.blobs.put(f"{self.folder}/former/{digest}.json", before.baseline.model_dump_json().encode())
        return self.blobs.create(self._entry_key(after.sequence), after.model_dump_json().encode())

    def former_baseline(self, sha256: str) -> Validated | None:
        return self._read(Validated, f"{self.folder}/former/{sha256}.json")

    def keep_snapshot(self, content: bytes) -> None:
        self.blobs.put(self._snapshot_key(hashlib.sha256(content).hexdigest()), content)

    def snapshot(self, digest: str) -> bytes:
        content = self.blobs.get(self._snapshot_key(digest))
        if content is None or hashlib.sha256(content).hexdigest() != digest:
            raise self._damaged(self._snapshot_key(digest))
        return content

    def _report_key(self, run_id: str, extension: str) -> str:
        return f"{self.folder}/reports/{segment(run_id)}.{extension}"

    def _snapshot_key(self, digest: str) -> str:
        return f"{self.folder}/snapshots/{digest}.safetensors"

    def _entry_key(self, sequence: int) -> str:
        return f"{self.folder}/baseline/{sequence:08}.json"

    def _latest(self, folder: str, limit: int | None = None) -> list[str]:
        """Keys, oldest first."""
        keys = [blob.key for blob in self.blobs.list(f"{self.folder}/{folder}") if blob.key.endswith(".json")]
        return keys[-limit:] if limit else keys

    def _entries(self, keys: list[str]) -> Iterator[BaselineState]:
        """A few at a time, since each is large and the reader may stop early."""
        return in_threads(partial(self._require, BaselineState), keys)

    def _require(self, kind: type[R], key: str) -> R:
        if record := self._read(kind, key):
            return record
        raise self._damaged(key)

    def _read(self, kind: type[R], key: str) -> R | None:
        content = self.blobs.get(key)
        try:
            return None if content is None else kind.model_validate_json(content)
        except ValidationError:
            raise self._damaged(key) from None

    def _damaged(self, key: str) -> CannotJudge:
        return CannotJudge(
            "StoreDamaged",
            f"{self.blobs.uri(key)} is missing, damaged, or written by a newer release.",
            "Upgrade defectgate or restore the file. To start a new history instead, change baseline.channel.",
        )
