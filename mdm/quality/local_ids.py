"""The rules that a row's local id must keep."""

import polars as pl

from mdm.model.patterns import searcher, whole
from mdm.model.sources import LocalIdRule

_MISSING = "the local id is missing"


def _patterns(rule: LocalIdRule) -> dict[str, str]:
    by_pattern = {f"the local id does not match {rule.pattern}": whole(rule.pattern)} if rule.pattern else {}
    return {"the local id holds a control character": r"^[^\x00-\x1f]*$"} | by_pattern


def _length_reason(rule: LocalIdRule) -> str:
    return f"the local id is not {rule.min_length} to {rule.max_length} characters long"


def id_faults(local_id: str | None, rule: LocalIdRule) -> list[str]:
    if local_id is None:
        return [_MISSING]
    faults = [] if rule.min_length <= len(local_id) <= rule.max_length else [_length_reason(rule)]
    return faults + [reason for reason, pattern in _patterns(rule).items() if not searcher(pattern)(local_id)]


def id_failures(ids: pl.Series, rule: LocalIdRule) -> dict[str, pl.Series]:
    """For each reason, the rows that `id_faults` gives it for."""
    passes = {_MISSING: ids.is_not_null()}
    passes[_length_reason(rule)] = ids.str.len_chars().is_between(rule.min_length, rule.max_length)
    passes |= {reason: ids.str.contains(pattern) for reason, pattern in _patterns(rule).items()}
    return {reason: ~passed.fill_null(True) for reason, passed in passes.items()}
