"""A pair, an entity and an evaluation, as a notebook shows them."""

from dataclasses import dataclass

from mdm.match.explanation import Explanation
from mdm.reports.page import render
from mdm.resolve.accuracy import Accuracy

Row = dict[str, str]
Interval = tuple[float, float]


@dataclass(frozen=True)
class Pair:
    rows: list[Row]
    explanation: Explanation
    same_entity: bool
    threshold: float

    def __repr__(self) -> str:
        cells = [(name, *(row[name] for row in self.rows)) for name in self.rows[0]]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        lines = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in cells]
        return "\n".join([*lines, f"weight {self.explanation.weight:+.1f}: {self.explanation}"])

    def _repr_html_(self) -> str:
        return render("notebook.html", pair=self)


@dataclass(frozen=True)
class Entity:
    euid: str
    size: int
    rows: list[Row]
    """Its first records."""
    golden: Row
    links: list[Pair]
    """The weakest of the links that hold it together."""

    def __repr__(self) -> str:
        return "\n".join([f"Entity {self.euid}", *(" | ".join(row.values()) for row in self.rows)])

    def _repr_html_(self) -> str:
        return render("notebook.html", entity=self)


@dataclass(frozen=True, repr=False)
class Evaluation(Accuracy):
    """Counts pairs of records. The intervals are at 95%."""

    precision_interval: Interval
    recall_interval: Interval
    f1_interval: Interval

    def __str__(self) -> str:
        names = {"precision": "precision", "recall": "recall", "f1": "F1"}
        return ", ".join(
            "{} {:.4f} ({:.4f} to {:.4f})".format(word, getattr(self, name), *getattr(self, f"{name}_interval"))
            for name, word in names.items()
        )

    __repr__ = __str__
