import numpy as np
import polars as pl

from mdm.pipelines.load.image_keys import save_keys, sorted_keys


def test_the_keys_of_all_slices_come_in_order_a_range_at_a_time_however_close_they_lie(tmp_path, monkeypatch):
    monkeypatch.setattr("mdm.pipelines.load.image_keys._SORTED_AT_ONCE", 100)
    monkeypatch.setattr("mdm.pipelines.load.image_keys._SAMPLED_PER_RANGE", 20)
    random = np.random.default_rng(1)
    digests = np.append(random.integers(-(2**63), 2**63, 300), [-(2**63), 2**63 - 1, *range(-1, 300)])
    keys = pl.DataFrame({"key": np.tile(digests, 3)}).with_columns(
        record_id=pl.int_range(pl.len(), dtype=pl.Int32), model_id=pl.lit(2, pl.Int16)
    )
    parts = [tmp_path / name for name in "abc"]
    for part, rows in zip(parts, (keys[:500], keys[:0], keys[500:]), strict=True):
        part.mkdir()
        save_keys(rows, part)
    ranges = list(sorted_keys(parts))
    assert pl.concat(ranges).equals(keys.sort("key", "record_id"))
    assert max(map(len, ranges)) < 120
