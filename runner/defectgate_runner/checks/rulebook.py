"""The checks as one manifest sets them: an id, a rule and a severity for each."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from defectgate_api.parsing import SpecError, suggest
from defectgate_api.spec import SmokeTestSpec
from defectgate_api.spec.policy import GateSpec, Override, Severity
from defectgate_runner.checks.base import CLASS_SLOT, Check, Family, Rule


@dataclass(frozen=True)
class Clause:
    """One check, for one class if it is judged by class."""

    id: str
    family: Family
    check: Check
    rule: Rule
    severity: Severity
    excused: bool

    @property
    def required(self) -> bool:
        return self.id in self.rule.required


@dataclass(frozen=True)
class Rulebook:
    clauses: list[Clause]
    gate: GateSpec

    def only(self, *families: Family) -> "Rulebook":
        return replace(self, clauses=[clause for clause in self.clauses if clause.family in families])


def rulebook(spec: SmokeTestSpec, families: Iterable[Family]) -> Rulebook:
    """Raises SpecError for an override that would have no effect."""
    clauses: dict[str, Clause] = {}
    for family in families:
        for check in family.checks:
            for class_name in spec.model.defects if CLASS_SLOT in check.id else [""]:
                clause = clause_for(spec, family, check, class_name)
                if clauses.setdefault(clause.id, clause) is not clause:
                    raise SpecError(f"two checks have the id {clause.id}; rename the class or the installed check")
    for check_id, override in spec.gate.overrides.items():
        _validate(check_id, override, clauses)
    # A limit that someone wrote down, and whose failure is enough to block, must not go unchecked.
    blocking = ("fatal", "critical", "warning") if spec.gate.max_warnings == 0 else ("fatal", "critical")
    required = frozenset(check_id for check_id in spec.gate.overrides if clauses[check_id].severity in blocking)
    return Rulebook([replace(each, rule=replace(each.rule, required=required)) for each in clauses.values()], spec.gate)


def clause_for(spec: SmokeTestSpec, family: Family, check: Check, class_name: str) -> Clause:
    check_id = check.id.replace(CLASS_SLOT, class_name)
    if override := spec.gate.overrides.get(check_id):
        severity = override.severity or check.severity
    else:
        severity = "info" if check.floor and spec.dataset else check.severity
    rule = Rule({**check.limits, **(_limits(override) if override else {})}, class_name, overridden=bool(override))
    return Clause(check_id, family, check, rule, severity, bool(spec.dataset and class_name in spec.dataset.excuse))


def _limits(override: Override) -> dict[str, float]:
    return override.limits | override.model_dump(include={"min", "max"}, exclude_none=True)


def _validate(check_id: str, override: Override, clauses: dict[str, Clause]) -> None:
    where = f"spec.gate.overrides.{check_id[:80]}"
    if check_id not in clauses:
        raise SpecError(f"{where}: no such check, {suggest(check_id[:80], clauses)}")
    check = clauses[check_id].check
    if check.severity == "fatal" and override.severity not in (None, "fatal"):
        raise SpecError(f"{where}: a fatal check's severity cannot be changed")
    for name in _limits(override):
        if name not in check.limits:
            known = f"its limits are {', '.join(check.limits)}" if check.limits else "it has none"
            raise SpecError(f"{where}: the check has no limit named {name[:80]}; {known}")
