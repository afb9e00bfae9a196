"""`defectgate run --job`: carries out the operator's order in a pod, and leaves the answer for it."""

import os
import sys
import time
from pathlib import Path

from pydantic import ValidationError

from defectgate_api.order import EXIT_TRY_AGAIN, ORDER_VARIABLE, SECRET_PREFIX, RunOrder
from defectgate_api.parsing import SpecError, parse_spec
from defectgate_api.report import EXIT_CODES, EXIT_USAGE, Report, RunError
from defectgate_api.transport import Answer, encode
from defectgate_api.verdict import Receipt, Verdict
from defectgate_runner.errors import CannotJudge
from defectgate_runner.gate import run_gate, stored_report
from defectgate_runner.job import tasks
from defectgate_runner.job.registry import log_to_registry
from defectgate_runner.progress import ProgressLines
from defectgate_runner.report.terminal import print_report
from defectgate_runner.request import RunRequest


def main() -> int:
    try:
        order = RunOrder.model_validate_json(os.environ.get(ORDER_VARIABLE, ""))
    except ValidationError:
        print(f"--job is for the operator's pods: {ORDER_VARIABLE} holds no order of this release.", file=sys.stderr)
        return EXIT_USAGE
    _adopt_secret(order.secret_keys)
    try:
        answer = _carry_out(order)
    except SpecError as error:
        answer = _refusal(order, RunError(reason="InvalidSpec", detail=str(error), remediation=""))
    except CannotJudge as trouble:
        answer = _refusal(order, trouble.error)
    Path(order.answer_path).write_text(encode(answer))
    if isinstance(answer, Receipt):
        return 0
    is_temporary = answer.error and answer.error.retryable
    return EXIT_TRY_AGAIN if order.purpose == "embed" and is_temporary else EXIT_CODES[answer.gate_result]


def _adopt_secret(allowed_keys: list[str]) -> None:
    for variable in [name for name in os.environ if name.startswith(SECRET_PREFIX)]:
        # A Secret made with `echo` ends in a newline, which no credential does.
        key, value = variable.removeprefix(SECRET_PREFIX), os.environ.pop(variable).strip()
        if key in allowed_keys:
            os.environ[key] = value
        else:
            print(f"The Secret's key {key} is ignored: the runner template's secretKeys does not list it.")


def _carry_out(order: RunOrder) -> Answer:
    spec = parse_spec(order.spec)
    request = RunRequest(
        spec,
        run_id=order.run_id,
        pipeline_id=order.pipeline_id,
        scope=order.scope,
        scheduled=order.scheduled,
        device="cuda" if spec.runner.gpus else "cpu",
        confined_to=tuple(map(Path, order.allowed_paths)),
        bounds=tuple(order.bounds),
        shards=order.shards,
    )
    if order.purpose == "judge":
        return _verdict(request, order)
    receipt = {"embed": tasks.embed, "look": tasks.look, "preflight": tasks.preflight}[order.purpose](request)
    print(receipt.note)
    return receipt


def _verdict(request: RunRequest, order: RunOrder) -> Verdict:
    deadline = time.monotonic() + request.spec.runner.run_timeout_seconds
    report = _judge(request)
    verdict = Verdict.of_report(report)
    # Others wait for the result in the registry, so an Error that another attempt may mend is not written there.
    will_be_retried = order.may_be_retried and report.error and report.error.retryable
    # After a fault, the store may be what is down, and a run without shards has no reason to wait for it.
    if not will_be_retried and (request.shards or not report.error):
        tasks.delete_parts(request)
    if will_be_retried or request.spec.log_to_mlflow is False:
        return verdict
    return verdict.model_copy(update={"mlflow_error": log_to_registry(report, deadline - time.monotonic())})


def _judge(request: RunRequest) -> Report:
    # Judging again could turn a FAIL into a PASS, or compare a promoted model with itself.
    if report := stored_report(request, request.run_id):
        print("An earlier attempt of this run reached this verdict.")
    else:
        report = run_gate(request, ProgressLines())
    print_report(report)
    return report


def _refusal(order: RunOrder, error: RunError) -> Verdict:
    print(f"{error.reason}: {error.detail} {error.remediation}", file=sys.stderr)
    return Verdict.of_error(order.run_id, error)
