"""What the scores on the core tiles show."""

from dataclasses import dataclass
from functools import cached_property

from defectgate_runner.metrics.scores import Scores
from defectgate_runner.metrics.summary import summarise


@dataclass(frozen=True)
class Quality:
    scores: Scores

    @cached_property
    def metrics(self) -> dict[str, float]:
        return summarise(self.scores)

    def of_class(self, name: str, figure: str) -> float:
        return self.metrics[f"class_{name}_{figure}"]
