"""Tells an update that corrects a record from one that types another person or thing over it."""

from collections.abc import Sequence

import numpy as np

from mdm.match.bars import Bar
from mdm.services.live.rules import Rules
from mdm.services.live.state import Version

# What people and things keep when they move house or change their phone.
_IDENTIFYING = ("given", "family", "birth_date", "identifier", "business_name", "title")
_UNLIKE = 0.4


def typed_over(rules: Rules, pairs: Sequence[tuple[Version, Version]]) -> list[float | None]:
    """For each old and new version, their weight if the matcher would not link them and two identifying values are
    wholly different (or the only one that can be compared). Otherwise None."""
    if not pairs:
        return []
    versions = [version for pair in pairs for version in pair]
    scorer = rules.pool(versions).scorer
    rules.note_keys(versions, scorer.evidence)  # They are wanted next, and would cost a second reading.
    old = np.arange(0, 2 * len(pairs), 2)
    findings = scorer.compare_records(old, old + 1)
    scores = scorer.judge(findings, None, old, old + 1)
    comparisons = scorer.evidence.comparisons
    identifying = [number for number, comparison in enumerate(comparisons) if comparison.role in _IDENTIFYING]
    closeness = np.array(
        [comparisons[n].closeness.take(findings.level[n]) for n in identifying or range(len(comparisons))]
    ).reshape(-1, len(pairs))
    unlike, compared = (closeness < _UNLIKE).sum(axis=0), (~np.isnan(closeness)).sum(axis=0)
    unlinked = (scores.weight < rules.settings.match_threshold.bits) | (scores.bar >= Bar.TWINS)
    suspect = unlinked & (unlike >= np.clip(compared, 1, 2))
    return [round(weight, 2) if pair else None for weight, pair in zip(scores.weight.tolist(), suspect, strict=True)]
