"""A real Ceph and a real SeaweedFS on loopback, with dummy keys and no telemetry."""

import http.client
import json
import os
import socket
import subprocess
import tempfile
import time
import uuid
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from minio_server import KEY, SECRET

CEPH_SETTINGS = """
[global]
fsid = {fsid}
mon host = v2:127.0.0.1:{monitor}
public addr = 127.0.0.1
cluster addr = 127.0.0.1
ms bind msgr1 = false
ms mon client mode = crc
auth cluster required = none
auth service required = none
auth client required = none
mon data = {home}/mon
mon data avail crit = 0
osd data = {home}/osd
osd objectstore = memstore
memstore device bytes = 4294967296
osd pool default size = 1
osd pool default pg num = 1
osd pool default pgp num = 1
osd crush chooseleaf type = 0
run dir = {home}
crash dir = {home}
admin socket =
log file = {home}/$name.log
mon cluster log file = {home}/cluster.log
rgw data = {home}
rgw frontends = beast endpoint=127.0.0.1:{gateway}
"""


def free_ports(count, also_above=0):
    """Ports that are free, as is the one `also_above` higher than each."""
    ports = []
    with ExitStack() as held:
        while len(ports) < count:
            with suppress(OSError, OverflowError):
                port = held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
                if also_above:
                    held.enter_context(socket.create_server(("127.0.0.1", port + also_above)))
                ports.append(port)
    return ports


def wait_for(server, port, path="/"):
    deadline = time.monotonic() + 90
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), closing(http.client.HTTPConnection("127.0.0.1", port, 30)) as asked:
            asked.request("GET", path)
            if asked.getresponse().status < 500:
                return
        time.sleep(0.1)
    raise RuntimeError(f"{server.args[0]} did not start")


class Cluster(ExitStack):
    """Programs with a home of their own, all of which end with it."""

    def __enter__(self):
        self.home = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="store-")))
        self.variables = {"PATH": os.environ["PATH"], "HOME": str(self.home)}
        return self

    def run(self, *words):
        subprocess.run(words, env=self.variables, check=True, stdout=subprocess.PIPE, timeout=180)

    def start(self, *words):
        server = self.enter_context(subprocess.Popen(words, env=self.variables, cwd=self.home))
        self.callback(server.kill)
        return server


@contextmanager
def running_ceph():
    """Yields the endpoint of one monitor, one disk in memory and one gateway."""
    monitor, gateway = free_ports(2)
    fsid = str(uuid.uuid4())
    with Cluster() as cluster:
        home = cluster.home
        settings = CEPH_SETTINGS.format(fsid=fsid, monitor=monitor, gateway=gateway, home=home)
        (home / "ceph.conf").write_text(settings)
        (home / "osd").mkdir()
        cluster.variables["CEPH_CONF"] = str(home / "ceph.conf")
        address = f"[v2:127.0.0.1:{monitor}]"
        cluster.run("monmaptool", "--create", "--fsid", fsid, "--addv", "a", address, home / "map")
        cluster.run("ceph-mon", "-i", "a", "--mkfs", "--monmap", home / "map")
        cluster.start("ceph-mon", "-i", "a", "-f")
        cluster.run("ceph", "osd", "create")
        cluster.run("ceph-osd", "-i", "0", "--mkfs")
        cluster.start("ceph-osd", "-i", "0", "-f")
        user = ["--uid=test", "--display-name=test", f"--access-key={KEY}", f"--secret={SECRET}"]
        cluster.run("radosgw-admin", "user", "create", *user)
        wait_for(cluster.start("radosgw", "-f"), gateway)
        yield f"http://127.0.0.1:{gateway}"


@contextmanager
def running_seaweedfs():
    """Yields the endpoint. Each of its services also listens 10,000 ports higher."""
    master, volume, filer, s3 = ports = free_ports(4, also_above=10000)
    identity = {"name": "test", "credentials": [{"accessKey": KEY, "secretKey": SECRET}]}
    identity["actions"] = ["Admin", "Read", "Write", "List"]
    with Cluster() as cluster:
        home = cluster.home
        (home / "s3.json").write_text(json.dumps({"identities": [identity]}))
        cluster.callback(remove_sockets, ports)
        options = (
            f"-ip=127.0.0.1 -ip.bind=127.0.0.1 -dir=. -master.telemetry=false "
            f"-master.port={master} "
            f"-volume.port={volume} -filer.port={filer} -s3 -s3.port={s3} -s3.port.iceberg=0 "
            "-s3.config=s3.json -master.volumeSizeLimitMB=256 -volume.max=200 "
            "-filer.localSocket=filer.sock -s3.localSocket=s3.sock"
        )
        server = cluster.start("weed", "server", *options.split())
        wait_for(server, s3)
        wait_for(server, master, "/dir/assign")
        yield f"http://127.0.0.1:{s3}"


def remove_sockets(ports):
    """SeaweedFS leaves these in /tmp, whatever TMPDIR says."""
    for port in ports:
        for path in Path("/tmp").glob(f"seaweedfs-*-grpc-{port + 10000}.sock"):
            path.unlink()
