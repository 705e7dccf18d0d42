"""Keeps a database's driver from changing a value, or failing on one, as it makes a Python object of it."""

from typing import Any


def read_values_whole(driver: str, connection: Any) -> None:
    if driver == "pysqlite":
        connection.text_factory = lambda value: value.decode(errors="backslashreplace")
    elif driver == "pymysql":
        _keep_as_shown(connection)
    elif driver == "psycopg":
        for kind in ("date", "time", "timestamp", "timestamptz", "interval"):
            _fall_back_to_text(connection.adapters, kind)


def _keep_as_shown(connection: Any) -> None:
    """`ZEROFILL` pads the text that the server sends, and a `BIT` comes as raw bytes."""
    from pymysql.constants import FIELD_TYPE  # type: ignore[import-untyped]

    def integer(text: str) -> int | str:
        return text if text[0] == "0" and len(text) > 1 else int(text)

    connection.decoders |= {kind: integer for kind, decoder in connection.decoders.items() if decoder is int}
    connection.decoders |= {FIELD_TYPE.BIT: int.from_bytes, FIELD_TYPE.NEWDECIMAL: str, FIELD_TYPE.TIME: str}


def _fall_back_to_text(adapters: Any, kind: str) -> None:
    """Python has no `infinity`, no year before 1 or after 9999, and no 24:00."""
    from psycopg import DataError
    from psycopg.adapt import Loader
    from psycopg.pq import Format

    usual = adapters.get_loader(adapters.types[kind].oid, Format.TEXT)

    class Lenient(Loader):
        def __init__(self, oid: int, context: Any = None) -> None:
            self._load = usual(oid, context).load

        def load(self, data: Any) -> object:
            try:
                return self._load(data)
            except DataError:
                return bytes(data).decode()

    adapters.register_loader(kind, Lenient)
