"""The base of the mock services: HTTP/1.1 on loopback, with a log, a byte count and faults.

A mock subclasses Server, implements `handle`, and ends with `main(Subclass)`. Its settings are the
NAME=VALUE words of its command line. It reads commands from stdin, one a line, and ends when that
closes: `WORD ARGUMENT...` calls the method `do_WORD`. Python tests use the class directly.

A fault is a set of NAME=VALUE words. These choose the requests that it strikes:

    match=REGEX     searched in "METHOD TARGET" and the lines of headers below it; by default all
    skip=N          lets so many matching requests pass first
    times=N         strikes so many, or `all`; by default one

and these say what happens:

    status=N        answers with this status and `body=TEXT`, without handling the request
    handled=1       handles the request all the same, as when a reply is lost
    header=N:V      sets a header of the reply, or removes it if V is empty; may be repeated
    drop=1          closes the connection without a reply, and without handling the request
    cut=N           closes it after N bytes of the body
    stall=N         falls silent after N bytes of the body; -1 for before the headers
    raw=FILE        sends that file in place of the reply, and closes the connection
    flip=1          flips a bit of the request's body, as a bad link does
    ignore_range=1  handles the request as if it had no Range
    gather=N        answers only once N of the requests that it strikes are waiting together
    first=COMMAND   runs a command first, such as 'move NEW OLD', which replaces a file
"""

import os
import re
import shlex
import shutil
import socket
import sys
import threading
from io import BufferedReader
from urllib.parse import parse_qsl, unquote

CERTIFICATE = "mock-certificate.pem"


class Request:
    """`path` and `query` are unescaped, `target` is as sent, and header names are in lower case."""

    def __init__(self, method: str, target: str, headers: dict[str, str], body: bytes) -> None:
        self.method, self.target, self.headers, self.body = method, target, headers, body
        self.raw_path, _, self.raw_query = target.partition("?")
        self.path = unquote(self.raw_path, errors="surrogateescape")
        self.query = dict(parse_qsl(self.raw_query, keep_blank_values=True))

    def describe(self, outcome: str = "") -> str:
        headers = "".join(f"  {name}: {value}\n" for name, value in self.headers.items())
        return f"{self.method} {self.target}{outcome}\n{headers}"


class Reply:
    """Content-Length is added unless it is given, and the body is left out for a HEAD."""

    def __init__(
        self, status: int = 200, body: bytes | str = b"", headers: dict[str, str] | None = None
    ) -> None:
        self.status = status
        self.body = body.encode() if isinstance(body, str) else body
        self.headers = {name.lower(): value for name, value in (headers or {}).items()}


def ranged(request: Request, content: bytes, headers: dict[str, str] | None = None) -> Reply:
    """The content, or the range of it that the request asks for."""
    if "range" not in request.headers:
        return Reply(200, content, headers)
    asked = re.fullmatch(r"bytes=(\d+)-(\d*)", request.headers["range"])
    if not asked:
        return Reply(400, "malformed Range")
    first, last = int(asked[1]), min(int(asked[2] or len(content)), len(content) - 1)
    if first > last:
        return Reply(416, headers={"content-range": f"bytes */{len(content)}"})
    extent = {"content-range": f"bytes {first}-{last}/{len(content)}"}
    return Reply(206, content[first : last + 1], (headers or {}) | extent)


class Fault:
    def __init__(self, *words: str) -> None:
        pairs = [word.split("=", 1) for word in words]
        self.effects = dict(pairs)
        self.headers = [value.split(":", 1) for name, value in pairs if name == "header"]
        self.match = re.compile(self.effects.pop("match", ""))
        self.skip = int(self.effects.pop("skip", 0))
        self.times = float(self.effects.pop("times", "1").replace("all", "inf"))
        self.barrier = threading.Barrier(int(self.effects.pop("gather", 1)))
        known = "status body handled header drop cut stall raw flip ignore_range first"
        if unknown := self.effects.keys() - set(known.split()):
            raise ValueError(f"unknown in a fault: {unknown}")

    def strikes(self, request: Request) -> bool:
        if not self.times or not self.match.search(request.describe()):
            return False
        self.skip -= 1
        self.times -= self.skip < 0
        return self.skip < 0


class Server:
    def __init__(self, **settings: str) -> None:
        self.settings = settings
        self.lock = threading.RLock()
        self.faults: list[Fault] = []
        self.log: list[str] = []
        self.traffic = self.connections = 0
        self.listener = socket.create_server(("127.0.0.1", 0), backlog=128)
        if "tls" in settings:
            self.listener = with_tls(self.listener)
        scheme = "https" if "tls" in settings else "http"
        self.url = f"{scheme}://127.0.0.1:{self.listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def handle(self, request: Request) -> Reply:
        """Called for one request at a time."""
        raise NotImplementedError

    def close(self) -> None:
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()

    def command(self, line: str) -> str:
        word, *arguments = shlex.split(line)
        with self.lock:
            answer = getattr(self, f"do_{word}")(*arguments)
        return "" if answer is None else str(answer)

    def do_fault(self, *words: str) -> None:
        self.faults.append(Fault(*words))

    def do_set(self, name: str, value: str) -> None:
        self.settings[name] = value

    def do_move(self, source: str, destination: str) -> None:
        os.replace(source, destination)

    def do_copy(self, source: str, destination: str) -> None:
        shutil.copytree(source, destination, dirs_exist_ok=True)

    def do_delete(self, folder: str) -> None:
        shutil.rmtree(folder)

    def do_log(self) -> str:
        return "".join(self.log)

    def do_count(self, pattern: str) -> int:
        return sum(re.search(pattern, entry) is not None for entry in self.log)

    def do_traffic(self) -> int:
        return self.traffic

    def do_connections(self) -> int:
        return self.connections

    def do_reset(self) -> None:
        self.faults, self.log, self.traffic, self.connections = [], [], 0, 0

    def _accept(self) -> None:
        while True:
            try:
                connection, _ = self.listener.accept()
            except OSError:
                return
            self.connections += 1
            threading.Thread(target=self._converse, args=[connection], daemon=True).start()

    def _converse(self, connection: socket.socket) -> None:
        with connection, connection.makefile("rb") as stream:
            try:
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                while request := self._receive(connection, stream):
                    if not self._serve(connection, request):
                        return
            except (ConnectionError, TimeoutError):
                return
            except OSError as error:
                if type(error).__module__ != "ssl":
                    raise

    def _receive(self, connection: socket.socket, stream: BufferedReader) -> Request | None:
        lines = []
        while (line := stream.readline()) != b"\r\n":
            if not line.endswith(b"\r\n"):
                return None
            lines.append(line[:-2].decode("latin-1"))
        method, target, _ = lines[0].split(" ")
        headers: dict[str, str] = {}
        for name, value in (line.split(":", 1) for line in lines[1:]):
            earlier = headers.get(name.lower())
            headers[name.lower()] = f"{earlier},{value.strip()}" if earlier else value.strip()
        if headers.get("expect") == "100-continue":
            connection.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
        size = int(headers.get("content-length", 0))
        body = stream.read(size)
        with self.lock:
            self.traffic += sum(len(line) + 2 for line in lines) + 2 + len(body)
        return Request(method, target, headers, body) if len(body) == size else None

    def _answer(self, request: Request, fault: Fault) -> Reply:
        effects = fault.effects
        if "first" in effects:
            self.command(effects["first"])
        if "flip" in effects:
            request.body = bytes([request.body[0] ^ 1]) + request.body[1:]
        if "ignore_range" in effects:
            request.headers.pop("range", None)
        reply = Reply(0)
        if "transfer-encoding" in request.headers:
            reply = Reply(411)
        elif "handled" in effects or not effects.keys() & {"status", "drop"}:
            reply = self.handle(request)
        if "status" in effects:
            reply = Reply(int(effects["status"]), effects.get("body", ""))
        reply.headers.setdefault("content-length", str(len(reply.body)))
        for name, value in fault.headers:
            reply.headers[name.lower()] = value.strip()
        return reply

    def _serve(self, connection: socket.socket, request: Request) -> bool:
        """Returns whether the connection stays open."""
        with self.lock:
            fault = next((each for each in self.faults if each.strikes(request)), Fault())
        fault.barrier.wait()
        with self.lock:
            reply = self._answer(request, fault)
            fields = reply.headers.items()
            headers = "".join(f"{name.title()}: {text}\r\n" for name, text in fields if text)
            head = f"HTTP/1.1 {reply.status} Mock\r\n{headers}\r\n".encode()
            body = b"" if request.method == "HEAD" else reply.body
            effects = {"cut": "-1"} if "drop" in fault.effects else fault.effects
            end = int(effects.get("cut", effects.get("stall", len(body))))
            data = head + body[:end] if end >= 0 else b""
            if "raw" in effects:
                with open(effects["raw"], "rb") as file:
                    data = file.read()
            self.log.append(request.describe(f" -> {reply.status}"))
            self.traffic += len(data)
        connection.sendall(data)
        if "stall" in effects:
            connection.recv(1)
        closes = effects.keys() & {"cut", "stall", "raw"}
        return bool(reply.headers["content-length"]) and not closes


def with_tls(listener: socket.socket) -> socket.socket:
    # Imported here because most tests need neither, and each test starts a mock of its own.
    import ssl
    import subprocess

    if not os.path.exists(CERTIFICATE):
        request = (
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=mock"
            f" -addext subjectAltName=IP:127.0.0.1 -keyout {CERTIFICATE}.key -out {CERTIFICATE}"
        )
        subprocess.run(request.split(), check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(CERTIFICATE, f"{CERTIFICATE}.key")
    return context.wrap_socket(listener, server_side=True, do_handshake_on_connect=False)


def main(kind: type[Server]) -> None:
    def answer(text: str) -> None:
        data = text.encode(errors="surrogateescape")
        sys.stdout.buffer.write(b"%d\n%s" % (len(data), data))
        sys.stdout.buffer.flush()

    server = kind(**dict(word.split("=", 1) for word in sys.argv[1:]))
    answer(server.url)
    for line in sys.stdin.buffer:
        answer(server.command(os.fsdecode(line)))
    os._exit(0)
