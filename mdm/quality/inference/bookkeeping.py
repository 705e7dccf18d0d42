"""The columns that are about the row: its local id and its update time."""

from collections.abc import Callable, Sequence

from mdm.cleansing.timestamps import parse_time
from mdm.model.sources import UpdateTime
from mdm.quality.inference import shapes
from mdm.quality.inference.meanings import Reading

SUBJECTS = {"customer", "cust", "client", "patient", "pat", "pt", "person", "member", "employee", "emp", "student"}
SUBJECTS |= {"contact", "party", "account", "acct", "supplier", "vendor", "company", "org", "organization", "business"}
SUBJECTS |= {"product", "prod", "item", "article", "record", "rec", "user", "donor", "site"}
_TELLING = {"given_name", "person_name", "name", "business_name", "birth_date", "heading"}
# `user_id` is the id in a file of users. Elsewhere it says who typed the row, and repeats.
_IDS_IF_UNIQUE = {"userid", "userno", "usernumber", "userkey", "fileno", "filenumber", "filingno", "filingnumber"}
_NAMED_IDS = {"mrn", "medicalrecordnumber", "medrecno", "ipp", "sku", "matricule", "hospitalnumber", "chartnumber"}
_DAYS = ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%m-%d-%Y", "%Y/%m/%d", "%d %b %Y", "%d-%b-%Y", "%b %d, %Y"]
_DAYS += ["%d/%m/%y", "%m/%d/%y", "%d-%b-%y", "%d %B %Y", "%B %d, %Y"]
_TIMES = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")


def find_local_id(readings: Sequence[Reading], system: str, note: Callable[[str], object] = str) -> Reading | None:
    """A column that plainly is the id. `note` is told of those that only seemed to be."""
    dated = any(reading.meaning == "updated_at" for reading in readings)
    ranked = [(rank, reading) for reading in readings if (rank := _rank(reading, system, dated)) is not None]
    telling = [reading.column for reading in readings if reading.meaning in _TELLING]
    for _, reading in sorted(ranked, key=lambda pair: (pair[0], pair[1].column.name)):
        column, is_plain = reading.column, reading.meaning == "own_id" and not reading.qualifiers
        # Rows that repeat an id collapse, so a household's or an order's number would lose all but one of its rows.
        if other := column.repeats and next(filter(column.repeats_differ_in, telling), None):
            note(f"'{column.name}' is not taken for the id, as the rows that share one differ in '{other.name}'.")
        elif column.gaps > max(1, column.height / 10) and not is_plain:
            note(f"'{column.name}' is not taken for the id, as its {column.gaps:,} empty rows would be rejected.")
        else:
            return reading
    return None


def _rank(reading: Reading, system: str, dated: bool) -> tuple[int, bool] | None:
    column, others, name = reading.column, reading.qualifiers, "".join(reading.column.header.words)
    mostly_filled = column.filled >= 0.5 or not column.height
    if name in _IDS_IF_UNIQUE and reading.by_name and not column.repeats and mostly_filled:
        return 3, True
    if reading.meaning not in ("own_id", "reference", "row_number", "serial"):
        return None
    if reading.meaning == "own_id" and not others:
        plain = not column.height or (mostly_filled and column.uniqueness >= 0.5)
        return (0 if name == "id" else 1, column.repeats > 0) if plain else None
    subject_words = SUBJECTS | {system.lower(), system.lower().rstrip("s")}
    if reading.by_name and (name in _NAMED_IDS or (others and others <= subject_words)):
        nearly_unique = column.repeats <= 1 or column.uniqueness >= (0.5 if dated else 0.98)
        return (2, column.repeats > 0 or column.gaps > 0) if nearly_unique and mostly_filled else None
    if not column.is_full or column.repeats:
        return None
    if reading.meaning == "row_number":
        return 5, False
    if reading.meaning == "serial":
        return 4, column.share(shapes.DIGITS) == 1
    plain = (column.place == 0 and reading.meaning == "own_id") or (not others and column.share(shapes.PHONE) < 0.5)
    return (3, False) if plain or column.is_counter or column.share(shapes.UUID) == 1 else None


def find_update_time(readings: Sequence[Reading], locale: str | None) -> tuple[UpdateTime | None, str | None]:
    """The column with its format, and a note if the values leave the order of day and month open."""
    columns = [reading.column for reading in readings if reading.meaning == "updated_at"]
    for column in sorted(columns, key=lambda column: (-column.filled, column.name)):
        if column.share(shapes.UNIX_TIME) > 0.5:
            return UpdateTime(column=column.name, format="unix"), None

        def read(time_format: str | None, values: list[str]) -> int:
            return sum(parse_time(value, time_format) is not None for value in values)

        if (plain := read(None, column.values)) >= 0.9 * len(column.values):
            return UpdateTime(column=column.name), None
        few = column.values[:8]
        formats = [day + time for day in _DAYS for time in _TIMES if read(day + time, few) > read(None, few)]
        counts = {time_format: read(time_format, column.values) for time_format in formats}
        if best := [time_format for time_format in formats if counts[time_format] == max(counts.values()) > plain]:
            best.sort(key=lambda time_format: time_format.startswith("%m") != (locale in (None, "us")))
            note = f"'{column.name}' could have its day or its month first, and was read as {best[0]}."
            return UpdateTime(column=column.name, format=best[0]), note if len({f[:2] for f in best}) > 1 else None
    return None, None
