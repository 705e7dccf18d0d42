"""A score as steps in plain words, each starting where the last one ended."""

from dataclasses import dataclass
from itertools import accumulate

from mdm.match.explanation import Explanation, Step

_PARTS = {
    "given": "given name", "middle": "middle name", "family": "family name", "generation": "generation",
    "place": "place", "street": "street address", "numbers": "model numbers", "words": "wording",
}  # fmt: skip
_CORRECTIONS = ("overlap", "rival", "safeguard", "rule", "context")
_LEVELS = {
    "same": "the same", "typo": "one typo apart", "two typos": "two typos apart",
    "nickname": "one is a nickname", "short form": "one is a short form", "start": "one starts the other",
    "part": "one is part of the other", "middle name": "matches the middle name",
    "other spelling": "another spelling or script", "two people": "one names two people",
    "next number": "one typo apart, or given out in sequence",
}  # fmt: skip


@dataclass(frozen=True)
class WaterfallBar:
    subject: str
    finding: str
    weight: float
    left: float
    width: float
    """Both in percent."""


class Waterfall:
    def __init__(self, explanation: Explanation, threshold: float) -> None:
        self.explanation = explanation
        self.missing = [_subject(step.name) for step in explanation.steps if step.level == "missing"]
        prior, *steps = [step for step in explanation.steps if step.level != "missing"]
        # What speaks for the match, then what speaks against it, then the corrections.
        steps.sort(key=lambda step: (1, 0) if step.name in _CORRECTIONS else (0, -step.weight))
        shown = [prior, *steps]
        ends = [0.0, *accumulate(step.weight for step in shown)]
        low, high = min(*ends, threshold) - 0.5, max(*ends, threshold) + 0.5

        def place(weight: float) -> float:
            return round(100 * (weight - low) / (high - low), 2)

        def bar(words: tuple[str, str], start: float, end: float) -> WaterfallBar:
            left, right = sorted((place(start), place(end)))
            return WaterfallBar(*words, end - start, left, round(max(right - left, 0.8), 2))

        self.bars = [bar(_words(step), *span) for step, *span in zip(shown, ends, ends[1:], strict=False)]
        self.total = bar(("total", ""), 0, explanation.weight)
        self.threshold = place(threshold)


def _words(step: Step) -> tuple[str, str]:
    if step.name == "prior":
        return "start", "any two records"
    if step.name == "overlap":
        return "overlap", "related facts count once"
    if step.name == "rival":
        return "doubt", f"could be {step.level}"
    return _subject(step.name), _LEVELS.get(step.level, step.level)


def _subject(name: str) -> str:
    attribute, _, part = name.rpartition(".")
    if part not in _PARTS or not attribute:
        return name
    return _PARTS[part] if attribute in ("person_name", "address") else f"{attribute}: {_PARTS[part]}"
