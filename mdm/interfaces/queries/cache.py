"""Results kept for a set time in `work/queries`, where all of a hub's processes find them."""

import json
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from hashlib import sha256

import polars as pl

from mdm.interfaces.queries.cache_files import cache_folder, sweep_cache
from mdm.interfaces.queries.engine import Result
from mdm.services.hub import Hub
from mdm.services.replacing import whole_file


def cached(hub: Hub, key: str, lifetime: timedelta, run: Callable[[], Result]) -> Result:
    sweep_cache(hub)
    if not (seconds := int(lifetime.total_seconds())):
        return run()
    path = cache_folder(hub) / f"{sha256(key.encode(errors='backslashreplace')).hexdigest()}.{seconds}.parquet"
    with suppress(OSError, pl.exceptions.PolarsError, KeyError):
        stored = path.read_bytes()
        about = json.loads(pl.read_parquet_metadata(stored)["mdm"])
        if 0 <= (age := time.time() - about.pop("started")) < seconds:
            return Result(pl.read_parquet(stored), **about | {"age": int(age)})
    path.parent.mkdir(mode=0o700, exist_ok=True)
    started = time.time()
    with whole_file(path) as file:  # Opened first, so that an erasure meanwhile takes it away.
        result = run()
        about = {name: value for name, value in vars(result).items() if name != "rows"} | {"started": started}
        result.rows.write_parquet(file, compression="lz4", metadata={"mdm": json.dumps(about)})
    return result
