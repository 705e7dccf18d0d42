"""A team's own Great Expectations suite, applied to values that are all text."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from pathlib import Path
from typing import Any

import pandas as pd
import polars as pl
from great_expectations.expectations import Expectation, ExpectColumnValuesToBeNull
from great_expectations.expectations.expectation import (
    ColumnMapExpectation,
    ColumnPairMapExpectation,
    MulticolumnMapExpectation,
)
from great_expectations.expectations.expectation_configuration import ExpectationConfiguration
from mdm.expectations.conditions import RowCondition

from mdm.model.cleansing import Action, SuiteFile, visible_fields
from mdm.model.entity_type import EntityType
from mdm.model.errors import ConfigError
from mdm.model.mistakes import choices
from mdm.quality.checks import NUMBER, Check, spread
from mdm.quality.timestamps import parse_times

_ACTIONS = ("reject", "blank", "warn")
_BY_ROW = (ColumnMapExpectation, ColumnPairMapExpectation, MulticolumnMapExpectation)
_NEEDS_OTHER_ROWS = re.compile("_unique$|creasing|z_scores|outliers|_of_type|_type_list")
_COMPARED = ("min_value", "max_value", "value_set", "value_pairs_set", "sum_total")


@dataclass(frozen=True)
class TeamSuite:
    checks: list["ExpectationCheck"]
    overall: list[tuple[Expectation, Action]]
    """The expectations of a whole table or column, such as a row count, a mean or uniqueness."""


def columns_of(expectation: Expectation) -> list[str]:
    kwargs = expectation.configuration.kwargs
    return [
        *(kwargs[key] for key in ("column", "column_A", "column_B") if key in kwargs),
        *kwargs.get("column_list", ()),
    ]


def tested_columns(expectation: Expectation) -> dict[str, bool]:
    """Those of its row condition, each with whether it is compared with a number."""
    return dict(_tested(expectation.configuration.to_json_dict()["kwargs"].get("row_condition")))  # type: ignore[union-attr]


def _tested(condition: Any) -> Iterator[tuple[str, bool]]:
    if isinstance(condition, dict) and "pass_through_filter" not in condition:
        for member in condition.get("conditions", ()):
            yield from _tested(member)
        for key in {"column", "other_column"} & set(condition):
            yield condition[key]["name"], _holds_number(condition.get("parameter"))
    elif condition:
        query = condition["pass_through_filter"] if isinstance(condition, dict) else condition
        names = r"(?:`([^`]+)`|(?<![\w.])(?!(?:and|or|not|in|True|False|None)\b)([^\W\d]\w*))"
        for quoted, bare, number in re.findall(
            rf"""'[^']*'|"[^"]*"|{names}(\s*(?:[<>=!]+|(?:not )?in)[\s\[(]*-?\d)?""", query
        ):
            if quoted or bare:
                yield quoted or bare, bool(number)


def _holds_number(value: Any) -> bool:
    if isinstance(value, list | tuple | set):
        return any(map(_holds_number, value))
    return isinstance(value, int | float) and not isinstance(value, bool)


def as_numbers(texts: pl.Series) -> pl.Series:
    return texts.cast(pl.Float64, strict=False).zip_with(
        texts.str.contains(f"^{NUMBER}$"), pl.Series([None], dtype=pl.Float64)
    )


class ExpectationCheck(Check):
    """An expectation that judges a row by itself. Values are numbers or dates for it if its own settings are."""

    def __init__(self, expectation: Expectation, action: Action, where: str) -> None:
        self.expectation, self._where, self._own = expectation, where, columns_of(expectation)
        self._tested = tested_columns(expectation)
        reason = f"{', '.join(self._own)} fails {expectation.expectation_type}"
        super().__init__(list(dict.fromkeys([*self._own, *self._tested])), reason, action)
        kind, compared = expectation.expectation_type, [getattr(expectation, key, None) for key in _COMPARED]
        bounds = [] if "lengths" in kind else compared
        self._dates = any(isinstance(bound, date) for bound in bounds)
        self._numbers = _holds_number(bounds) or "greater_than" in kind
        self._takes_text = not (self._dates or self._numbers) or "_set" in kind or "greater_than" in kind
        self._condition = RowCondition(_with_times(expectation) if self._dates else expectation)
        self._remembered = lru_cache(maxsize=4096)(self._judge_one)

    def passes(self, values: Sequence[str | None]) -> bool:
        return self._remembered(tuple(values))

    def _judge_one(self, values: tuple[str | None, ...]) -> bool:
        return bool(self._judged(pl.DataFrame([values], dict.fromkeys(self.columns, pl.String), orient="row")).item())

    def verdicts(self, subjects: pl.DataFrame) -> pl.Series:
        distinct = subjects.unique()
        return spread(distinct.with_columns(_mdm_passes=self._judged(distinct)), subjects)

    def _judged(self, texts: pl.DataFrame) -> pl.Series:
        numeric = [name for name, is_number in self._tested.items() if is_number and name not in self._own]
        texts = texts.with_columns(as_numbers(texts[name]) for name in numeric) if numeric else texts
        if not self._numbers and not self._dates:
            return self._asked(texts)
        typed = [as_numbers(texts[name]) if self._numbers else _as_times(texts[name]) for name in self._own]
        unread = pl.select(
            pl.any_horizontal(own.is_null() & texts[own.name].is_not_null() for own in typed)
        ).to_series()
        if not unread.any():
            return self._asked(texts.with_columns(typed))
        # Each row is judged as numbers or as text by its own values, so that no neighbour changes its verdict.
        passing = pl.repeat(True, texts.height, eager=True)
        passing.scatter((~unread).arg_true(), self._asked(texts.with_columns(typed).filter(~unread)))
        # What is no number, or no date, is outside any bounds.
        verdicts = (self._asked if self._takes_text else self._unconcerned)(texts.filter(unread))
        return passing.scatter(unread.arg_true(), verdicts)

    def _unconcerned(self, rows: pl.DataFrame) -> pl.Series:
        """The rows that the row condition leaves out."""
        condition = self.expectation.row_condition  # type: ignore[attr-defined]
        absent = ExpectColumnValuesToBeNull(column="_mdm_present", row_condition=condition)
        return RowCondition(absent).passing(rows.with_columns(_mdm_present=1).to_pandas())

    def _asked(self, rows: pl.DataFrame) -> pl.Series:
        try:
            return self._condition.passing(rows.to_pandas()) if rows.height else pl.Series(dtype=pl.Boolean)
        except Exception as error:  # Its own text may quote a value.
            raise ConfigError(f"{self._where} cannot be run: it raised {type(error).__name__}.") from None


def _as_times(texts: pl.Series) -> pl.Series:
    return parse_times(texts, None).dt.replace_time_zone(None).alias(texts.name)


def _with_times(expectation: Expectation) -> Expectation:
    bounds = {key: getattr(expectation, key) for key in ("min_value", "max_value")}
    return expectation.copy(
        update={key: bound and pd.Timestamp(bound).tz_localize(None) for key, bound in bounds.items()}
    )


def read_suite(settings: SuiteFile, folder: Path, entity: EntityType | None = None) -> TeamSuite:
    """Reads the JSON of Great Expectations 1 or 0. With an entity type, its columns must be fields."""
    path = folder / settings.path
    try:
        entries = list(json.loads(path.read_bytes())["expectations"])
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}. Check the suite's path in mdm.yaml.") from None
    except (ValueError, KeyError, TypeError, RecursionError):
        raise ConfigError(f"{path} is not a Great Expectations suite in JSON.") from None
    suite = TeamSuite([], [])
    for number, entry in enumerate(entries, 1):
        where = f"{path}, expectation {number}"
        try:
            expectation = _expectation(entry)
            action = _action(expectation, settings)
            if isinstance(expectation, _BY_ROW) and not _NEEDS_OTHER_ROWS.search(expectation.expectation_type):
                suite.checks.append(check := ExpectationCheck(expectation, action or _usual_action(expectation), where))
                named = check.columns
            else:
                suite.overall.append((expectation, "reject" if action == "reject" else "warn"))
                named = [] if "exist" in expectation.expectation_type else columns_of(expectation)
        except Exception as error:
            raise ConfigError(f"{where} cannot be used: {' '.join(str(error).split())[:300]}") from None
        for name in named if entity else ():
            assert entity
            visible = set(visible_fields(entity.all_fields, named[0].rpartition(".")[0]).values())
            if name not in visible:
                raise ConfigError(
                    f"{where}: there is no field '{name}'. A suite that names a source's own columns goes under "
                    f"that source's `suites`. {choices(name, list(entity.all_fields))}"
                )
    return suite


def _expectation(entry: dict[str, Any]) -> Expectation:
    kind, optional = entry.get("type") or entry["expectation_type"], ("meta", "severity", "description")
    given = {key: entry[key] for key in optional if entry.get(key)}
    return ExpectationConfiguration(type=kind, kwargs=entry["kwargs"], **given).to_domain_obj()


def _action(expectation: Expectation, settings: SuiteFile) -> Any:
    if (action := (expectation.meta or {}).get("on_failure", settings.on_failure)) not in (None, *_ACTIONS):
        raise ValueError(f"its on_failure is not valid. {choices(str(action), _ACTIONS)}")
    return "reject" if action == "blank" and expectation.expectation_type.endswith("_not_be_null") else action


def _usual_action(expectation: Expectation) -> Action:
    """Where the team tolerates failures, or no one value is to blame, a failure only warns."""
    tolerated = getattr(expectation, "mostly", 1) != 1 or expectation.severity != "critical"
    if tolerated or not isinstance(expectation, ColumnMapExpectation):
        return "warn"
    return "reject" if expectation.expectation_type.endswith("_not_be_null") else "blank"
