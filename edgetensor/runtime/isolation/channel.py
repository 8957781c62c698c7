"""Messages between a parent and its own child, over a socket pair."""

import pickle
import socket
import time
from typing import Any

_FIRST_READ = 4096


class Channel:
    """The two sides take turns, so a read never runs into the next message."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection

    def send(self, message: bytes, deadline: float | None = None) -> None:
        self._limit(deadline)
        self._connection.sendall(len(message).to_bytes(8, "little") + message, socket.MSG_NOSIGNAL)

    def receive(self, deadline: float | None = None) -> bytes:
        """Raises EOFError if the other side is gone, and TimeoutError at the deadline."""
        data = bytearray()
        length = _FIRST_READ
        while len(data) < length:
            self._limit(deadline)
            part = self._connection.recv(min(length - len(data), 1 << 20))
            if not part:
                raise EOFError
            data += part
            length = 8 + int.from_bytes(data[:8], "little") if len(data) >= 8 else length
        return bytes(memoryview(data)[8:])

    def _limit(self, deadline: float | None) -> None:
        self._connection.settimeout(deadline and max(deadline - time.monotonic(), 1e-6))


def encode(message: Any) -> bytes:
    return pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
