"""Splink's time to match one new record against a population, in process, with the baseline's trained model.

splink_live.py DATA_DIR NEW.csv
"""

import json
import statistics
import sys
import time
from pathlib import Path

import duckdb
from splink_baseline import population, trained

model, connection = population(), duckdb.connect()
linker, api, records = trained(model, Path(sys.argv[1]), connection)
for column in ("given", "family"):
    linker.table_management.compute_tf_table(column)
connection.read_csv(sys.argv[2], all_varchar=True).select(model.select).create("arrivals")

times = []
for number in range(21):
    connection.execute(f"create table new_{number} as from arrivals limit 1 offset {number}")
    started = time.perf_counter()
    linker.inference.predict_between(records, api.register(connection.table(f"new_{number}"))).as_record_list()
    times.append(time.perf_counter() - started)
print(json.dumps({"median_ms": round(1000 * statistics.median(times[1:]), 1), "records": len(times) - 1}))
