"""The queue that keeps writes while the index is held, and applies them afterwards."""

from mdm.services.queue.holding import hold, hold_for_load, queue_state
from mdm.services.queue.replaying import Replayed, release, replay, replay_after_load

__all__ = ["Replayed", "hold", "hold_for_load", "queue_state", "release", "replay", "replay_after_load"]
