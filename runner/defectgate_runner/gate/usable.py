"""Tells whether a model that is only used, and not judged, can be used."""

from defectgate_runner.checks.judgement import judge
from defectgate_runner.checks.rulebook import Rulebook
from defectgate_runner.evidence.container import Evidence


def why_unusable(rules: Rulebook, evidence: Evidence) -> str | None:
    fatal = (each for each in judge(rules, evidence.get) if each.ends_the_run)
    return next((f"{each.clause.id}: {each.outcome.detail}" for each in fatal), None)
