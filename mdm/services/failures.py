"""Errors made fit for a log. A library's own message may quote the row that it choked on."""

import errno
import os
import traceback
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import ParamSpec, TypeVar

from mdm.model.errors import MdmError

P = ParamSpec("P")
R = TypeVar("R")

_DISK_FAULTS = [os.strerror(number) for number in (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EIO)]


def is_disk_fault(error: BaseException) -> bool:
    """A full, failing or read-only disk. By the text, since Polars' errors have no number."""
    return isinstance(error, OSError) and any(fault in str(error) for fault in _DISK_FAULTS)


def without_row_values(function: Callable[P, R]) -> Callable[P, R]:
    """Whatever fails inside comes out as an `MdmError` with no cause attached."""

    @wraps(function)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> R:
        from polars.exceptions import PanicException

        try:
            return function(*args, **kwargs)
        except MdmError as error:
            failure = error
        except (Exception, PanicException) as error:
            failure = MdmError(f"The step '{function.__name__}' failed: {describe(error)}")
        # Raised out here, or Python would chain the original to it.
        failure.__cause__ = failure.__context__ = None
        raise failure

    return guarded


def describe(error: BaseException) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    frames = traceback.extract_tb(error.__traceback__)[1:]
    product_frames = [
        frame for frame in frames if "site-packages" not in frame.filename or "/mdm/" in frame.filename
    ] or frames
    where = ", from ".join(f"{Path(frame.filename).name} line {frame.lineno}" for frame in product_frames[:-4:-1])
    return f"{type(error).__name__} in {where}. Its message is withheld, as it may quote personal data."
