"""A view's filter and typed values as SQL text, over `mdm_entities AS e` and `mdm_golden_records AS g`."""

from collections.abc import Iterable, Mapping
from typing import Any

from mdm.model import plain_values as plain
from mdm.model.entity_type import EntityType
from mdm.model.fields import FieldType
from mdm.model.views import SYSTEM, Criterion, Where, type_of

_YEAR = "CAST(substr({0}, 1, 4) AS integer)"
_LEAP = f"{_YEAR} % 4 = 0 AND ({_YEAR} % 100 <> 0 OR {_YEAR} % 400 = 0)"
_REAL_DATE = (
    "CASE WHEN substr({0}, 1, 1) <> '0' AND substr({0}, 6, 2) BETWEEN '01' AND '12' "
    "AND substr({0}, 9, 2) BETWEEN '01' AND CASE WHEN substr({0}, 6, 2) IN ('04', '06', '09', '11') THEN '30' "
    f"WHEN substr({{0}}, 6, 2) <> '02' THEN '31' WHEN {_LEAP} THEN '29' ELSE '28' END THEN {{0}} END"
)


def quoted(text: str) -> str:
    return "'" + text.replace("\0", "").replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _listed(texts: Iterable[str]) -> str:
    return ", ".join(map(quoted, sorted(texts)))


def _without(text: str, pieces: Iterable[str], instead: str = "") -> str:
    for piece in pieces:
        text = f"replace({text}, {quoted(piece)}, {quoted(instead)})"
    return text


class ViewSql:
    """Gives the answers of `mdm.model.views.passes` and `mdm.model.plain_values`. Names are those of `mdm.yaml`."""

    def __init__(self, dialect: str) -> None:
        self.postgresql = dialect == "postgresql"
        # PostgreSQL refuses to look into JSON that holds NUL.
        self.golden = (
            r"CAST(replace(CAST(g.data AS text), '\u0000', '\ufffd') AS json)" if self.postgresql else "g.data"
        )

    def member(self, document: str, name: str) -> str:
        if self.postgresql:
            return f"({document} ->> {quoted(name)})"
        return f"json_extract({document}, {quoted(f'$.{identifier(name)}')})"

    def items(self, document: str, name: str, alias: str) -> str:
        """A table of a list's items, as `value`."""
        if self.postgresql:
            path = quoted(f"lax $.{identifier(name)}[*] ? (@ != null)")
            return f"jsonb_path_query(CAST({document} AS jsonb), {path}) AS {alias}(value)"
        items = f"json_each({document}, {quoted(f'$.{identifier(name)}')})"
        return f"{items} AS {alias}"

    def condition(self, where: Where, spec: EntityType) -> str:
        options = (
            " AND ".join(self._meets(name, criterion, type_of(spec, name)) for name, criterion in criteria.items())
            for criteria in where
        )
        return f"({' OR '.join(options) or '1 = 1'})"

    def typed(self, text: str, kind: FieldType, second: str) -> str:
        """`second` says whether a value with two readings has the second: day first, or a decimal comma."""
        choice = f"CASE WHEN one <> other THEN CASE {second} WHEN 1 THEN other WHEN 0 THEN one END "
        value = f"(SELECT {choice} ELSE coalesce(one, other) END FROM {self._readings(text, kind)})"
        if kind in plain.DATES:
            return f"CAST({value} AS date)" if self.postgresql else value
        return f"CAST({value} AS {'double precision' if self.postgresql else 'real'})"

    def by_origin(self, group: str | None, seconds: Mapping[str, bool]) -> str:
        """1 or 0 by the system whose record gave a golden value, or null if that is not known and would matter."""
        if len(set(seconds.values())) == 1:
            return str(int(next(iter(seconds.values()))))
        if not group or not seconds:
            return "CAST(NULL AS integer)"
        if self.postgresql:
            record = f"CAST(g.origins -> {quoted(group)} -> 'records' ->> 0 AS bigint)"
        else:
            record = f"json_extract(g.origins, {quoted(f'$.{identifier(group)}.records[0]')})"
        cases = " ".join(f"WHEN {quoted(system)} THEN {int(second)}" for system, second in seconds.items())
        return f"(SELECT CASE o.system {cases} END FROM mdm_records AS o WHERE o.record_id = {record})"

    def _meets(self, name: str, criterion: Criterion, kind: FieldType) -> str:
        rows, value = self._values(name)
        text = f'lower(trim({value}) COLLATE "C")' if self.postgresql else f"lower(trim({value}))"

        def some(*conditions: str) -> str:
            tests = " AND ".join([f"{text} <> ''", *conditions])
            # From an EXISTS, PostgreSQL would make a join of whole tables, for each page.
            return f"((SELECT 1 FROM {rows} AND {tests} LIMIT 1) IS NOT NULL)"

        wanted = [f"{text} IN ({_listed(criterion.wanted)})"] if criterion.one_of else []
        if criterion.starts_with:
            starts = (f"substr({text}, 1, {len(start)}) = {quoted(start)}" for start in criterion.starts)
            wanted.append(f"({' OR '.join(starts)})")
        if criterion.min or criterion.max:
            wanted.append(self._within(value, kind, *criterion.bounds(kind)))
        tests = [some(*wanted)] if criterion.needs_a_value else []
        tests += [f"NOT {some()}"] if criterion.present is False else []
        tests += [f"NOT {some(f'{text} IN ({_listed(criterion.unwanted)})')}"] if criterion.none_of else []
        return " AND ".join(tests)

    def _values(self, name: str) -> tuple[str, str]:
        """The rows that hold a field's values, whether it has one or a list, and the value in each."""
        if name == SYSTEM:
            return "mdm_records AS m WHERE m.entity_id = e.entity_id AND m.status = 'active'", "m.system"
        top, _, part = name.partition(".")
        rows = f"{self.items(self.golden, top, 'v')} WHERE 1 = 1"
        return rows, self.member("v.value", part) if part else "(v.value #>> '{}')" if self.postgresql else "v.value"

    def _within(self, text: str, kind: FieldType, least: Any, most: Any) -> str:
        bounds = f"'{least}' AND '{most}'" if kind in plain.DATES else f"{least!r} AND {most!r}"
        tests = (f"coalesce({order}) BETWEEN {bounds}" for order in ("one, other", "other, one"))
        return f"(SELECT {' AND '.join(tests)} FROM {self._readings(text, kind)})"

    def _readings(self, text: str, kind: FieldType) -> str:
        """A table of one row, with `one` and `other`."""
        return self._dates(text) if kind in plain.DATES else self._numbers(text)

    def _dates(self, text: str) -> str:
        def part(layout: plain.DateLayout, letters: str) -> str:
            span = layout.span(letter := next(letter for letter in letters if letter in layout.letters))
            piece = f"substr(t, {span.start + 1}, {span.stop - span.start})"
            if letter == "N":
                months = " ".join(f"WHEN '{name}' THEN '{number:02}'" for number, name in enumerate(plain.MONTHS, 1))
                return f"CASE {piece} {months} END"
            return f"'0' || {piece}" if span.stop - span.start == 1 else piece

        cases = " ".join(
            f"WHEN {self._starts('t', layout.pattern)} THEN {part(layout, 'Y')} || '-' || {part(layout, 'MNA')} "
            f"|| '-' || {part(layout, 'DB')} || '{'?' * ('A' in layout.letters)}'"
            for layout in plain.LAYOUTS
        )
        rows = self._once(f"{_without(f'lower(trim({text}))', plain.SEPARATORS, '-')} || '-' AS t")
        rows = self._once(f"CASE {cases} END AS d", rows)
        swapped = "CASE WHEN length(d) > 10 THEN substr(d, 1, 5) || substr(d, 9, 2) || substr(d, 5, 3) END"
        rows = self._once(f"substr(d, 1, 10) AS a, {swapped} AS b", rows)
        return self._once(f"{_REAL_DATE.format('a')} AS one, {_REAL_DATE.format('b')} AS other", rows)

    def _numbers(self, text: str) -> str:
        def reading(group: str, mark: str) -> str:
            # SQLite has no regular expressions, so these are the ways in which a text can fail to be a number.
            faults = ["[^<]-", "[<-][^0-9-]", f"[<-]0[{group}]", f"[{mark}][^0-9]", f"[{mark}]*[.,]"]
            faults += [f"[{group}]{'[0-9]' * digits}[^0-9]" for digits in range(3)] + [f"[{group}]{'[0-9]' * 4}"]
            tests = [f"length(t) > {plain.LONGEST_NUMBER}", self._starts("t", "*[^0-9.,-]")]
            tests += [self._starts("'<' || t || '>'", f"*{fault}") for fault in faults]
            digits = f"replace(replace(t, '{group}', ''), '{mark}', '.')"
            return f"CASE WHEN NOT ({' OR '.join(tests)}) THEN CAST({digits} AS double precision) END"

        rows = self._once(f"{_without(text, (*plain.CURRENCY_SIGNS, ' '))} AS t")
        other = f"CASE WHEN {self._starts('t', '*,')} THEN {reading('.', ',')} END"
        return self._once(f"{reading(',', '.')} AS one, {other} AS other", rows)

    def _starts(self, text: str, glob: str) -> str:
        if self.postgresql:
            return f"({text}) ~ {quoted('^' + glob.replace('*', '.*'))}"
        return f"({text}) GLOB {quoted(glob + '*')}"

    def _once(self, columns: str, rows: str = "") -> str:
        """The offset keeps a planner from working each column out again wherever it is used."""
        fence = "OFFSET 0" if self.postgresql else "LIMIT -1 OFFSET 0"
        return f"(SELECT {columns}{f' FROM {rows}' * bool(rows)} {fence}) AS step"
