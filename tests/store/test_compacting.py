import sqlite3
import threading
import time

from sqlalchemy import event

from mdm.store.database import Database


def test_sqlite_is_compacted_beside_another_connections_checkpoint(tmp_path):
    file = tmp_path / "index.db"
    with Database(f"sqlite:///{file}") as database:
        reader, other = (sqlite3.connect(file, isolation_level=None, check_same_thread=False) for _ in range(2))
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM mdm_counters").fetchall()
        rival = threading.Thread(target=lambda: other.execute("PRAGMA wal_checkpoint(FULL)").fetchall())

        def get_in_first(statement):
            if "wal_checkpoint" in statement and not rival.ident:
                rival.start()  # The reader keeps it waiting, with the lock.
                time.sleep(0.1)
                threading.Timer(0.1, reader.close).start()

        event.listen(database.engine, "checkout", lambda driver, *_: driver.set_trace_callback(get_in_first))
        database.compact([])
        rival.join()
        assert (tmp_path / "index.db-wal").stat().st_size == 0
        other.close()
