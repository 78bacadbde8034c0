"""Wall and CPU time of work that other processes take part in."""

import contextlib
import time
from typing import NamedTuple

import psutil


class Timed(NamedTuple):
    result: object
    wall: float
    cpu: float


def _cpu():
    """Ours and that of all our descendants, running or ended. The kernel counts theirs in steps of 10 ms."""
    us = psutil.Process()
    total = sum(us.cpu_times()[2:4])
    for each in us.children(recursive=True):
        with contextlib.suppress(psutil.Error):
            total += sum(each.cpu_times()[:4])
    return total


def timed(work, *arguments):
    others, own, start = _cpu(), time.process_time(), time.perf_counter()
    result = work(*arguments)
    wall, own = time.perf_counter() - start, time.process_time() - own
    return Timed(result, wall, own + _cpu() - others)
