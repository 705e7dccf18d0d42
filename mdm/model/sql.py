"""SQL expressions in settings. Polars works them out, for a column of values and for one alike."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import AfterValidator

from mdm.model.errors import ConfigError

if TYPE_CHECKING:
    import polars as pl

_QUOTED = re.compile(r"""'(?:[^']|'')*'|"[^"]*\"""")
# Polars would guess the format from the first value, so a row's answer would depend on its neighbours.
_GUESSES_DATES = re.compile(
    r"(?i)(\bas\s+|::\s*)(date|time|timestamp|datetime)\b|\b(date|time|timestamp|datetime)\s*\("
)
_MOST_FAILURES = 1000
_ONE_ROW = "an expression sees one row, so it takes no query, aggregate or window."


class Formula:
    """An expression over the text columns `names`. It looks at one row only."""

    def __init__(self, text: str) -> None:
        import polars as pl

        # Polars refuses an aggregate beside the plain column.
        self.text, self._query = text, f"SELECT ({text}\n) AS _mdm_answer, _mdm_row FROM self"
        bare = _QUOTED.sub("''", text)
        if _GUESSES_DATES.search(bare):
            raise ValueError("read a date with STRPTIME(column, '%Y-%m-%d'), which names its format.")
        self.names: list[str] = []
        if re.search(r"(?i)\b(select|over)\b", bare):
            raise ValueError(_ONE_ROW)
        try:
            self.is_condition = self._tried().dtype == pl.Boolean
        except pl.exceptions.PolarsError as error:
            cause = str(error).splitlines()[0].rstrip(".")
            problem = f"is not valid SQL: {cause}. Every column is text until it is cast."
            raise ValueError(_ONE_ROW if "GROUP BY" in cause else problem) from None
        self.one = lru_cache(maxsize=4096)(self._one)

    def _tried(self) -> "pl.Series":
        """The answer for an empty row. Finds the names on the way, as Polars misses each."""
        import polars as pl

        while True:
            try:
                return self._answers(self._frame([None] * len(self.names)))
            except pl.exceptions.ColumnNotFoundError as error:
                missed = re.match(r'unable to find column "(.*?)"; valid', str(error))
                if not missed or missed[1] in self.names:
                    raise
                self.names.append(missed[1])

    def many(self, columns: Sequence["pl.Series"], height: int) -> tuple["pl.Series", "pl.Series"]:
        """Each row's answer, and whether it could not be worked out, as when a cast fails."""
        import polars as pl

        rows = pl.DataFrame([column.alias(name) for column, name in zip(columns, self.names, strict=True)])
        rows = pl.select(_mdm_row=pl.int_range(height)).hstack(rows.get_columns())
        try:
            return self._answers(rows), pl.repeat(False, height, eager=True)
        except pl.exceptions.PolarsError:
            pending, failures = [rows.unique(self.names)], 0
        done = [rows.clear().with_columns(self._answers(rows.clear()), _mdm_done=True)]
        while pending:  # Halving finds the few values that fail.
            part = pending.pop()
            try:
                done.append(part.with_columns(self._answers(part), _mdm_done=True))
            except pl.exceptions.PolarsError:
                failures += part.height == 1
                pending += [part[: part.height // 2], part[part.height // 2 :]] if part.height > 1 else []
            if failures > _MOST_FAILURES:
                raise ConfigError(
                    f"`{self.text}` fails on over {_MOST_FAILURES:,} values. "
                    "TRY_CAST gives an empty value where CAST fails, and `when` can pass such rows by."
                )
        rows = rows.join(pl.concat(done), on=self.names, how="left", nulls_equal=True, maintain_order="left")
        return rows["_mdm_answer"], rows["_mdm_done"].is_null()

    def _one(self, *values: str | None) -> tuple[Any, bool]:
        import polars as pl

        try:
            return self._answers(self._frame(values)).item(), False
        except pl.exceptions.PolarsError:
            return None, True

    def _frame(self, values: Sequence[str | None]) -> "pl.DataFrame":
        import polars as pl

        columns = (pl.Series(name, [value], pl.String) for name, value in zip(self.names, values, strict=True))
        return pl.DataFrame([*columns, pl.Series("_mdm_row", [0])])

    def _answers(self, rows: "pl.DataFrame") -> "pl.Series":
        """True or false, or else text."""
        import polars as pl

        answers = rows.lazy().sql(self._query).collect(engine="in-memory")["_mdm_answer"]
        if answers.dtype == pl.Boolean:
            return answers
        texts = answers.cast(pl.String)
        if answers.dtype.is_float() or answers.dtype == pl.Datetime:
            return texts.str.replace(r"( 00:00:00)?\.0+$", "")
        return texts


formula = cache(Formula)


def _is_sql(text: str) -> str:
    formula(text)
    return text


def _is_condition(text: str) -> str:
    if not formula(text).is_condition:
        raise ValueError("should be a condition, such as country = 'US'.")
    return text


Sql = Annotated[str, AfterValidator(_is_sql)]
Condition = Annotated[str, AfterValidator(_is_condition)]
