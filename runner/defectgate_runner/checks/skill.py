"""How far each class is above chance, and what the pattern over the classes says of the cause."""

import math
from dataclasses import dataclass
from typing import Self

from defectgate_runner.checks.base import Rule
from defectgate_runner.metrics.scores import Scores
from defectgate_runner.metrics.tiles import auc, best_threshold, share


@dataclass(frozen=True)
class Skill:
    area: float
    needed: float
    found: float
    """The share of the class's tiles that is flagged."""
    mistaken: float
    """The share of the other tiles that is flagged."""

    @classmethod
    def of(cls, scores: Scores, name: str, rule: Rule) -> Self:
        truth, confidence, flagged = scores.of_class(name)
        chance_deviation = math.sqrt((len(truth) + 1) / (12 * truth.sum() * (~truth).sum()))
        needed = max(rule["min"], 0.5 + rule["z"] * chance_deviation)
        return cls(auc(truth, confidence), needed, share(flagged[truth]), share(flagged[~truth]))

    @property
    def ranks(self) -> bool:
        return self.area > self.needed


def likely_cause(skills: dict[str, Skill], scores: Scores, rule: Rule) -> str | None:
    """Why the rule's class would fail. A fault of the whole head comes before one of the class."""
    name, areas = rule.class_name, [skill.area for skill in skills.values()]
    if max(areas) < 0.5 and sum(areas) / len(areas) < 0.25:
        return "The outputs are inverted: the logits' sign is flipped, or the labels had 0 for a defect."
    # In a softmax, one such class silences the others.
    rivals = [name, *(skills if scores.model.output == "softmax" else [])]
    if everywhere := next((rival for rival in rivals if skills[rival].mistaken > rule["max"]), None):
        return (
            f"{everywhere} is flagged nearly everywhere: the head saw too few intact tiles in training, or its bias "
            "is damaged. Train with more intact tiles, and check the class's threshold."
        )
    if sum(not skill.ranks for skill in skills.values()) > 1:
        return (
            "Several classes are no better than chance: the head's layers come from different runs, it was trained on "
            "another backbone, or the training labels were shuffled. Check how the checkpoint was made and exported."
        )
    if skills[name].ranks and not skills[name].found:
        return (
            f"The head ranks {name} well, but never reaches its threshold: its output is suppressed, or the class was "
            f"rare or missing in training. Its best threshold here is {best_threshold(*scores.of_class(name)[:2]):.2g}."
        )
    return None
