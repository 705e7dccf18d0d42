"""Prometheus metrics. No label comes from a request's own text."""

import os
import time
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest, multiprocess
from prometheus_client.core import GaugeMetricFamily

from mdm.interfaces.master_index import MasterIndex
from mdm.interfaces.subscribers.status import read_standings

SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
"""Names the folder in which several workers add up their counts. It must be set before they start."""

_REGISTRY = CollectorRegistry()
_BOUNDS = (0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)

REQUESTS = Counter("mdm_http_requests", "Requests answered", ["method", "route", "status"], registry=_REGISTRY)
SECONDS = Histogram(
    "mdm_http_request_seconds", "Time to answer", ["method", "route"], buckets=_BOUNDS, registry=_REGISTRY
)
WRITES = Counter("mdm_writes", "Writes sent over HTTP", ["entity_type", "outcome"], registry=_REGISTRY)


class _QueueGauges:
    def __init__(self, index: MasterIndex) -> None:
        self._index = index

    def collect(self) -> Iterator[GaugeMetricFamily]:
        yield GaugeMetricFamily("mdm_queue_held", "1 while writes are queued", self._index.queue_state().held)
        queued = GaugeMetricFamily("mdm_queued", "Writes that wait in the queue", labels=["entity_type"])
        dead = GaugeMetricFamily("mdm_dead_letters", "Queued writes that were refused", labels=["entity_type"])
        for entity_type, backlog in self._index.backlog().items():
            queued.add_metric([entity_type], backlog.queued)
            dead.add_metric([entity_type], backlog.dead_letters)
        yield from (queued, dead)
        failures = GaugeMetricFamily("mdm_subscriber_failures", "Failed tries in a row", labels=["name", "direction"])
        lag = GaugeMetricFamily(
            "mdm_subscriber_lag_seconds", "Age of the oldest event that waits", labels=["name", "direction"]
        )
        for standing in read_standings(self._index.opened):
            failures.add_metric([standing.name, standing.direction], standing.failures)
            lag.add_metric(
                [standing.name, standing.direction],
                time.time() - standing.waiting_since.timestamp() if standing.waiting_since else 0,
            )
        yield from (failures, lag)


def exposition(index: MasterIndex) -> bytes:
    counts = multiprocess.MultiProcessCollector(None) if SHARED_FOLDER in os.environ else _REGISTRY  # type: ignore[no-untyped-call]
    return generate_latest(counts) + generate_latest(_QueueGauges(index))
