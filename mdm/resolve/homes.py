"""Which entities are at one address. Equal addresses are; those that are only alike also need a name in common."""

import numpy as np
import polars as pl

from mdm.match.arrays import Ints
from mdm.match.comparators.address import CLOSE, SAME, AddressComparator
from mdm.match.frequencies import Frequencies
from mdm.match.values import encode_frame
from mdm.model.attributes import Attribute
from mdm.resolve.components import components
from mdm.standardize.address import PARTS, QUALIFIERS

_ADDRESS = Attribute("address", "address", [])
_SPELLING = ("direction", "street_name", "street_type", "po_box", "extra")
# A block's spellings are compared pair by pair. So many share a number only under a placeholder for a postcode.
_MOST_SPELLINGS = 50


def address_keys(addresses: pl.DataFrame) -> pl.DataFrame:
    """The parts that must be equal, and nothing for an address that does not lead to a door."""
    number, box, extra, street, postcode, city = map(
        pl.col, ("house_number", "po_box", "extra", "street_name", "postcode", "city")
    )
    numbered = number.is_not_null() & street.is_not_null()
    named = extra.is_not_null() & street.is_not_null()
    usable = (numbered | box.is_not_null() | named) & (postcode.is_not_null() | city.is_not_null())
    return addresses.select(
        pl.when(usable & numbered).then(number),
        pl.when(usable & ~numbered).then(box),
        pl.when(usable & ~numbered & box.is_null()).then(extra),
        pl.when(usable).then(postcode),
        pl.when(usable & postcode.is_null()).then(pl.col("street_name", "city", "region")),
    )


def homes(rows: pl.DataFrame) -> pl.DataFrame:
    """`rows` has an entity's `block`, its `name` and the parts of its address. No block bears on another.

    For each row, `home` is the first row of its home, and `sharers` counts those who may be behind the same door.
    """
    rows = rows.with_row_index("row").with_columns(spelling=_first("block", *_SPELLING))
    rows = rows.with_columns(building=_buildings(rows)).with_columns(
        in_flats=pl.col("unit").count().over("building") > 0
    )
    # Whoever gives no unit in a block of flats is in that of their namesakes, if those have just one.
    namesakes = pl.col("unit").drop_nulls()
    theirs = pl.when(namesakes.n_unique() == 1).then(namesakes.first()).over("building", "name")
    is_named = pl.col("name").is_not_null()
    rows = rows.with_columns(flat=pl.coalesce("unit", pl.when(is_named).then(theirs)))
    is_placed = pl.col("flat").is_not_null() | ~pl.col("in_flats")
    rows = rows.with_columns(
        neighbour=pl.when(is_placed).then(_first("spelling", "flat")).otherwise("row"),
        namesake=pl.when(is_named).then(_first("building", "flat", "name")).otherwise("row"),
        sharers=pl.len().over("building", "flat"),
    )
    links = pl.concat([rows.select("row", other=reason) for reason in ("neighbour", "namesake")])
    return rows.select("sharers", home=pl.Series(_joined(len(rows), links)))


def _first(*columns: str) -> pl.Expr:
    return pl.col("row").first().over(columns)


def _buildings(rows: pl.DataFrame) -> pl.Series:
    """The first row of those whose streets the matcher would take for one, whatever their units."""
    spellings = rows.filter(pl.col("row") == pl.col("spelling"))
    spellings = spellings.filter(pl.len().over("block").is_between(2, _MOST_SPELLINGS)).with_row_index("record")
    if spellings.is_empty():
        return rows["spelling"]
    sides = spellings.select("block", "record", "row")
    pairs = sides.join(sides, on="block").filter(pl.col("record") < pl.col("record_right"))
    parts = spellings.select("record", *PARTS)
    parts = parts.with_columns(pl.lit(None, pl.String).alias(ignored) for ignored in ("unit", *QUALIFIERS))
    comparator = AddressComparator(_ADDRESS, encode_frame(parts, _ADDRESS, len(parts)), Frequencies({}, "address"), {})
    comparator.prepare()
    _, street = comparator.compare(_numbers(pairs["record"]), _numbers(pairs["record_right"]))
    alike = pairs.filter(np.isin(street.level, (SAME, CLOSE))).select("row", other="row_right")
    return pl.Series(_joined(len(rows), alike)).gather(rows["spelling"])


def _joined(count: int, links: pl.DataFrame) -> Ints:
    links = links.filter(pl.col("row") != pl.col("other"))
    return components(count, _numbers(links["row"]), _numbers(links["other"]))[0]


def _numbers(column: pl.Series) -> Ints:
    return column.cast(pl.Int32).to_numpy()
