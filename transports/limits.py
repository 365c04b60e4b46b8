"""What a peer may not do, on any transport. docs/reference.md states each limit."""

import asyncio
from collections import deque

from midword.agent.ports import LineClosedError

START_TIMEOUT = 10  # seconds for a socket to begin its call
MEDIA_TIMEOUT = 30  # seconds with no sign of life on a phone line
_WINDOW = 10


class BadMessageError(LineClosedError):
    """The peer broke the protocol."""


class Rate:
    def __init__(self, most: int, what: str) -> None:
        self._most, self._what = most, what
        self._times: deque[float] = deque(maxlen=most + 1)

    def count(self) -> None:
        self._times.append(asyncio.get_running_loop().time())
        if len(self._times) > self._most and self._times[-1] - self._times[0] < _WINDOW:
            raise BadMessageError(f"over {self._most} {self._what} in {_WINDOW} s")
