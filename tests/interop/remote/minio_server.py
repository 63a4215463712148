"""A real MinIO on loopback, with dummy keys, no update check and no telemetry."""

import http.client
import os
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

KEY, SECRET = "testkey", "testsecret123"


def client_variables(endpoint: str) -> dict[str, str]:
    return {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }


def is_ready(port: int) -> bool:
    with suppress(OSError), closing(http.client.HTTPConnection("127.0.0.1", port, 30)) as server:
        server.request("GET", "/minio/health/cluster")
        return server.getresponse().status == 200
    return False


@contextmanager
def running_minio() -> Iterator[str]:
    """Yields the endpoint. The data is deleted afterwards."""
    program = shutil.which("minio")
    if not program:
        raise RuntimeError("minio is not on PATH; conda-forge has it as minio-server")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory(prefix="minio-") as home:
        variables = {
            "PATH": os.environ["PATH"],
            "HOME": home,
            "MINIO_ROOT_USER": KEY,
            "MINIO_ROOT_PASSWORD": SECRET,
            "MINIO_UPDATE": "off",
            "MINIO_BROWSER": "off",
            "MINIO_CALLHOME_ENABLE": "off",
        }
        command = [program, "server", "--quiet", "--address", f"127.0.0.1:{port}", f"{home}/data"]
        with subprocess.Popen(command, env=variables) as server:
            try:
                deadline = time.monotonic() + 120
                while not is_ready(port):
                    if server.poll() is not None or time.monotonic() > deadline:
                        raise RuntimeError("MinIO did not start")
                    time.sleep(0.05)
                yield f"http://127.0.0.1:{port}"
            finally:
                server.kill()
