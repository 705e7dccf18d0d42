import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from mdm.model.errors import MdmError
from mdm.services.batching import Gatherer


@pytest.mark.parametrize("fault", [ValueError, MdmError])
def test_those_who_come_during_a_batch_share_the_next_but_not_one_callers_fault(fault):
    batches, running = [], threading.Event()

    def run(items):
        batches.append(sorted(items))
        running.set()
        while items == [0] and len(gatherer._waiting) < 3:
            time.sleep(0.001)
        if 2 in items:
            raise fault("two")
        return [-item for item in items]

    gatherer = Gatherer(run)
    with ThreadPoolExecutor(4) as callers:
        first = callers.submit(gatherer, 0)
        running.wait(60)
        later = [callers.submit(gatherer, 1), gatherer.start(2), gatherer.start(3)]
    assert first.result() == 0
    assert not later[2].cancel()
    failed = [isinstance(future.exception(), fault) for future in later]
    assert failed == ([True] * 3 if fault is MdmError else [False, True, False])
    assert gatherer(4) == -4
    assert batches[:2] == [[0], [1, 2, 3]]
