import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from mdm.services.batching import Gatherer


def test_those_who_come_during_a_batch_share_the_next_and_its_failure():
    batches, running = [], threading.Event()

    def run(items):
        batches.append(sorted(items))
        running.set()
        while items == [0] and len(gatherer._waiting) < 3:
            time.sleep(0.001)
        if 2 in items:
            raise ValueError("two")
        return [-item for item in items]

    gatherer = Gatherer(run)
    with ThreadPoolExecutor(4) as callers:
        first = callers.submit(gatherer, 0)
        running.wait(60)
        later = [callers.submit(gatherer, item) for item in (1, 2, 3)]
    assert first.result() == 0
    for future in later:
        with pytest.raises(ValueError, match="two"):
            future.result()
    assert gatherer(4) == -4
    assert batches == [[0], [1, 2, 3], [4]]
