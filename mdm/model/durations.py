"""A length of time, as `mdm.yaml` and the command line spell it."""

import re
from datetime import timedelta
from typing import Annotated, Any

from pydantic import BeforeValidator

from mdm.model.mistakes import Mistake

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_DURATION = r"(\d{1,5}) *(?=([smhd]))(?:s|secs?|seconds?|m|mins?|minutes?|h|hours?|d|days?)"


def parse_duration(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if not (found := re.fullmatch(_DURATION, value.strip().lower())):
        raise Mistake((), "must be a length of time, such as 30s, 15m, 6h or 1d.")
    return timedelta(seconds=int(found[1]) * _SECONDS[found[2]])


Duration = Annotated[timedelta, BeforeValidator(parse_duration)]
