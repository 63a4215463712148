"""Counts traffic where the server is, so that no figure rests on the client's own word."""

import socket
import threading
from contextlib import suppress
from urllib.parse import urlsplit


class Meter:
    """A proxy on loopback for the http:// server at `upstream`. Clients use `url` instead."""

    def __init__(self, upstream):
        self._upstream = ("127.0.0.1", urlsplit(upstream).port)
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=128)
        self._lock = threading.Lock()
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        self._marker = None
        self.reset()
        threading.Thread(target=self._accept, daemon=True).start()

    def reset(self):
        self.counts = {"to_server": 0, "from_server": 0}

    def flip(self, marker):
        """Flips a bit of `marker` whenever it passes to the server. None ends that."""
        self._marker = marker

    @property
    def traffic(self):
        """In bytes, both ways, headers included."""
        return sum(self.counts.values())

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._connect, args=[client], daemon=True).start()

    def _connect(self, client):
        with client, socket.create_connection(self._upstream) as server:
            replies = threading.Thread(
                target=self._relay, args=[server, client, "from_server"], daemon=True
            )
            replies.start()
            self._relay(client, server, "to_server")
            replies.join()

    def _relay(self, source, sink, direction):
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 18):
                with self._lock:
                    self.counts[direction] += len(data)
                if (marker := self._marker) and direction == "to_server":
                    data = data.replace(marker, bytes([marker[0] ^ 1]) + marker[1:], 1)
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)
