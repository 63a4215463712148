"""Puts a server on loopback at a distance: each request waits before it is passed on."""

import fcntl
import os
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

DELAY = 0.030
PIPE_SIZE = 1 << 20


def _relay(source: socket.socket, sink: socket.socket, on_bytes: Callable[[], None]) -> None:
    """The bytes stay in the kernel, so that the relay takes little from those it stands between."""
    out, into = os.pipe()
    with suppress(OSError):  # a user's pipes have a quota, and a small one works too
        fcntl.fcntl(into, fcntl.F_SETPIPE_SZ, PIPE_SIZE)
    with suppress(OSError):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while left := os.splice(source.fileno(), into, PIPE_SIZE):
            on_bytes()
            while left:
                left -= os.splice(out, sink.fileno(), left)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_WR)
    os.close(out)
    os.close(into)


def _connect(client: socket.socket, port: int, delay: float) -> None:
    """In HTTP/1.1 the two sides take turns, so a request is what the client sends after a reply."""
    answered = threading.Event()
    answered.set()

    def hold_request() -> None:
        if answered.is_set():
            answered.clear()
            time.sleep(delay)

    with suppress(OSError), client, socket.create_connection(("127.0.0.1", port)) as server:
        replies = threading.Thread(target=_relay, args=[server, client, answered.set], daemon=True)
        replies.start()
        _relay(client, server, hold_request)
        replies.join()


def _accept(listener: socket.socket, port: int, delay: float) -> None:
    with suppress(OSError):
        while True:
            client, _ = listener.accept()
            threading.Thread(target=_connect, args=[client, port, delay], daemon=True).start()


@contextmanager
def distant(upstream: str, delay: float = DELAY) -> Iterator[str]:
    """Yields the endpoint that stands for the http:// server at `upstream`."""
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        arguments = [listener, urlsplit(upstream).port, delay]
        threading.Thread(target=_accept, args=arguments, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            listener.shutdown(socket.SHUT_RDWR)
