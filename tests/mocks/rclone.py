"""Stands in for `rclone rcd`, with one remote, "far", whose files lie below the folder "far".

It is no mock of mock.h: the code under test starts it, as `rclone` on PATH. It leaves its process
id in the file "rclone.pid" and its words and variables in "rclone.json", and takes faults (see
server.py) from the lines of "rclone.faults".
"""

import base64
import json
import os
import signal
import sys
import time

from server import Reply, Request, Server, ranged

ALIAS = "ckptcheck_target:"


def error(status: int, words: str) -> Reply:
    return Reply(status, json.dumps({"error": words, "status": status}))


class Rclone(Server):
    def __init__(self) -> None:
        remote = os.environ["RCLONE_CONFIG_CKPTCHECK_TARGET_REMOTE"]
        self.is_known = remote in ("far:", "far,pass=hush:", "far:/")
        self.root = "far/root" if remote.endswith("/") else "far"
        login = f"{os.environ['RCLONE_RC_USER']}:{os.environ['RCLONE_RC_PASS']}"
        self.authorization = f"Basic {base64.b64encode(login.encode()).decode()}"
        super().__init__()

    def item(self, key: str) -> dict[str, object]:
        path = os.path.join(self.root, key)
        is_folder, stat = os.path.isdir(path), os.stat(path)
        stamp = time.strftime(
            "%Y-%m-%dT%H:%M:%S.123456789+02:00", time.gmtime(stat.st_mtime + 7200)
        )
        item = {"Path": key, "Name": os.path.basename(key), "ModTime": stamp, "IsDir": is_folder}
        return item | {"Size": -1 if is_folder else stat.st_size}

    def handle(self, request: Request) -> Reply:
        if request.headers.get("authorization") != self.authorization:
            return Reply(401, "Unauthorized")
        if not self.is_known:
            return error(500, "didn't find section in config file")
        key = request.query.get("remote", request.path.removeprefix(f"/[{ALIAS}]/"))
        path = os.path.join(self.root, key)
        if request.path == "/operations/stat":
            return Reply(
                200, json.dumps({"item": self.item(key) if os.path.exists(path) else None})
            )
        if not os.path.exists(path):
            return error(404, "directory not found")
        if request.path == "/operations/list" and not os.path.isdir(path):
            return error(500, "not a directory")
        if request.path == "/operations/list":
            items = [self.item(os.path.join(key, name)) for name in os.listdir(path)]
            return Reply(200, json.dumps({"list": items}))
        date = time.strftime("%a, %d %b %Y %H:%M:%S GMT", time.gmtime(os.path.getmtime(path)))
        with open(path, "rb") as file:
            return ranged(request, file.read(), {"last-modified": date})


if __name__ == "__main__":
    with open("rclone.json", "w") as seen, open("rclone.pid", "w") as pid:
        json.dump({"words": sys.argv, "variables": dict(os.environ)}, seen)
        pid.write(str(os.getpid()))
    server = Rclone()
    if os.path.exists("rclone.faults"):
        with open("rclone.faults") as faults:
            for line in faults:
                server.command(f"fault {line}")
    print(f"NOTICE: Serving remote control on {server.url}/", file=sys.stderr, flush=True)
    signal.pause()
