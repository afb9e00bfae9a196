"""`defectgate history`."""

import csv
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console
from rich.table import Table

from defectgate_api.names import POLICY_KIND
from defectgate_api.parsing import SpecError, parse_as
from defectgate_api.policy import OwnerPolicy
from defectgate_runner.cli.common import Manifest, Store, request_from, showing_progress
from defectgate_runner.errors import CannotJudge
from defectgate_runner.report.terminal import plain
from defectgate_runner.threads import in_threads

if TYPE_CHECKING:
    from defectgate_runner.baseline.records import BaselineState, RunRecord
    from defectgate_runner.store.history import History
from defectgate_runner.report.spreadsheet import as_text

Row = dict[str, str | float | None]

_SHOWN_BY_DEFAULT = 20
_RUN_COLUMNS = ("timestamp", "gate_result", "promoted", "checkpoint_sha256", "macro_ap", "macro_f1", "summary")
_AUDIT_COLUMNS = ("sequence", "timestamp", "action", "checkpoint_sha256", "anchor_sha256", "reason")
_REPLAY_COLUMNS = (
    "timestamp",
    "checkpoint_sha256",
    "promoted",
    "gate_result",
    "would_be",
    "changes",
    "reason",
    "looser_in",
)
_REPLAYED_FIELDS = {"timestamp", "run_id", "checkpoint_sha256", "promoted", "gate_result", "report_uri"}


def history(
    manifest: Manifest = None,
    store: Store = None,
    model_name: Annotated[str | None, typer.Option(help="Replaces modelName.")] = None,
    channel: Annotated[str | None, typer.Option(help="Replaces baseline.channel.")] = None,
    scope: Annotated[str, typer.Option(help="CLUSTER/NAMESPACE for an operator's runs.")] = "local",
    limit: Annotated[
        int | None, typer.Option(min=1, help="The latest N; by default 20, or all with --csv or --policy.")
    ] = None,
    audit: Annotated[bool, typer.Option("--audit", help="Show each change of the baseline instead.")] = False,
    policy: Annotated[
        Path | None, typer.Option(help="A DefectHeadPolicy: show which verdicts it would change.")
    ] = None,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV with every field and metric.")] = False,
) -> None:
    """Show a model's past runs, oldest first."""
    from defectgate_runner.manifest import read_spec
    from defectgate_runner.store.history import History
    from defectgate_runner.store.opening import open_store

    if audit and policy:
        raise SpecError("give either --audit or --policy")
    proposed = parse_as(OwnerPolicy, read_spec(policy, POLICY_KIND)) if policy else None
    if proposed and not manifest:
        store = store if store is not None or not proposed.store else proposed.store.uri
        model_name = proposed.model_name if model_name is None else model_name
        channel = proposed.baseline.channel if channel is None else channel
    settings = {"store.uri": store, "modelName": model_name, "baseline.channel": channel}
    request = replace(request_from(manifest, None if manifest else "unused", "cpu", settings), scope=scope)
    blobs = open_store(request)
    assert blobs is not None
    records, limit = History(blobs, request), limit or (None if as_csv or policy else _SHOWN_BY_DEFAULT)
    columns: tuple[str, ...]
    if proposed:
        rows, columns = _replay_rows(records, records.runs(limit), proposed), _REPLAY_COLUMNS
    elif audit:
        rows, columns = list(map(_audit_row, records.audit_trail(limit))), _AUDIT_COLUMNS
    else:
        rows, columns = list(map(_run_row, records.runs(limit))), _RUN_COLUMNS
    if not rows:
        where = f"{request.spec.model_name} on channel {request.spec.baseline.channel} in scope {scope}"
        _say(f"{blobs.uri('')} holds no records of {where}.")
        return
    if as_csv:
        _print_csv(rows)
    else:
        _print_table(rows, columns)
    if proposed:
        for line in _replay_summary(rows, proposed):
            _say(line)


def _say(text: str) -> None:
    Console(stderr=True).print(plain(text), soft_wrap=True)


def _replay_rows(records: "History", runs: list["RunRecord"], policy: OwnerPolicy) -> list[Row]:
    from defectgate_runner.checks.registry import families
    from defectgate_runner.replay import Replayed, replay

    installed = families()

    def row(run: "RunRecord") -> Row:
        try:
            report = records.report(run.run_id)
            found = replay(report, policy, installed) if report else Replayed("UNKNOWN", "its report is not stored")
        except CannotJudge as trouble:
            if trouble.error.reason != "StoreDamaged":
                raise
            found = Replayed("UNKNOWN", trouble.error.detail)
        return run.model_dump(mode="json", include=_REPLAYED_FIELDS) | {
            "would_be": found.result,
            "changes": found.result not in ("UNKNOWN", run.gate_result),
            "reason": found.reason,
            "looser_in": ", ".join(found.looser),
        }

    rows: list[Row] = []
    with showing_progress() as progress:
        for each in in_threads(row, runs):
            progress("Replaying the reports", len(rows), len(runs))
            rows.append(each)
    return rows


def _replay_summary(rows: list[Row], policy: OwnerPolicy) -> Iterator[str]:
    changed, unknown = [row for row in rows if row["changes"]], sum(row["would_be"] == "UNKNOWN" for row in rows)
    yield f"{len(changed)} of {len(rows)} verdicts would change."
    if unknown:
        yield f"For {unknown} more, the report lacks what a replay needs. Run the gate again to find out."
    if any(row["promoted"] for row in changed):
        yield "A run that would change moved the baseline. The runs after it are still compared with that one."
    if policy.dataset and not policy.dataset.sha256:
        yield "The policy has no dataset.sha256, so the replay assumes that each run scored its images."
    if any(row["looser_in"] for row in rows):
        yield "The policy would refuse a spec that kept the settings under looser_in."


def _run_row(record: "RunRecord") -> Row:
    fields = record.model_dump(mode="json", exclude={"format_version", "model", "failures", "metrics", "environment"})
    return fields | {f"{severity}_failures": count for severity, count in record.failures.items()} | record.metrics


def _audit_row(state: "BaselineState") -> Row:
    return {
        "sequence": state.sequence,
        "action": state.action,
        **state.baseline.model_dump(
            mode="json", include={"timestamp", "run_id", "checkpoint_sha256", "weights_sha256"}
        ),
        "model_sha256": state.baseline.model_sha256,
        "anchor_sha256": state.anchor.checkpoint_sha256,
        "reason": state.baseline.accepted_because,
    }


def _print_csv(rows: list[Row]) -> None:
    writer = csv.DictWriter(sys.stdout, list(dict.fromkeys(name for row in rows for name in row)))
    writer.writeheader()
    writer.writerows({name: as_text(cell) for name, cell in row.items()} for row in rows)


def _print_table(rows: list[Row], columns: tuple[str, ...]) -> None:
    def brief(column: str, cell: str | float | None) -> str:
        if isinstance(cell, bool):
            return "yes" if cell else ""
        if isinstance(cell, float):
            return f"{cell:.3f}"
        width = 12 if column.endswith("sha256") else {"timestamp": 19, "summary": 70}.get(column, 300)
        return "" if cell is None else str(cell)[:width]

    table = Table(*(column.removeprefix("gate_").removesuffix("_sha256") for column in columns), box=None)
    for row in rows:
        table.add_row(*(plain(brief(column, row.get(column))) for column in columns))
    Console(width=160).print(table)
