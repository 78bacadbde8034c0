"""How long a server asks us to wait."""

import re
import time
from collections.abc import Mapping


def seconds_to_wait(headers: Mapping[str, str]) -> float:
    from email.utils import mktime_tz, parsedate_tz

    for header, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        value = headers.get(header, "")
        if re.fullmatch(r"\d+(\.\d+)?", value):
            return float(value) * unit
        if date := parsedate_tz(value):
            return mktime_tz(date) - time.time()
    return 0.0
