"""Keeps the memory allocators from holding on to what has been freed."""

import ctypes
import os
from contextlib import suppress

_M_ARENA_MAX = -8


def free_promptly() -> None:
    """Call it before Polars and Arrow are imported. It holds for the processes that this one starts, too."""
    # Polars' allocator would keep freed memory for over a second, which adds a sixth to the peak.
    inherited = os.environ.get("_RJEM_MALLOC_CONF")  # A parent that uses Polars passes its defaults on.
    os.environ["_RJEM_MALLOC_CONF"] = ",".join(filter(None, [inherited, "dirty_decay_ms:200,muzzy_decay_ms:0"]))
    # Arrow's would keep a heap for each thread, which NumPy cannot use.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # So would the GNU C library, and `give_back` cannot shrink those.
    arenas = os.environ.setdefault("MALLOC_ARENA_MAX", "1")
    with suppress(AttributeError, ValueError):
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, int(arenas))
