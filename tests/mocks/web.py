"""A web server for the files below `root`. It echoes what is sent to it.

Settings: `query` and `authorization` are demanded of each request; `absent` is the status for a
file that is not there; `validator` is `etag`, `weak`, `date` or `none`; and `index=1` answers for a
folder with a page of links.
"""

import os
import time
from urllib.parse import quote

from server import Reply, Request, Server, main, ranged


class Web(Server):
    def handle(self, request: Request) -> Reply:
        if request.method not in ("GET", "HEAD"):
            return Reply(200, request.body)
        if request.headers.get("authorization") != self.settings.get("authorization"):
            return Reply(401)
        if request.raw_query != self.settings.get("query", ""):
            return Reply(403)
        path = self.settings.get("root", ".") + request.path
        if os.path.isdir(path) and "index" in self.settings:
            return self.index(request, path)
        if not os.path.isfile(path):
            return Reply(int(self.settings.get("absent", 404)), "<html>No such page</html>")
        headers = self.validators(os.stat(path))
        wanted = request.headers.get("if-match")
        if wanted and (wanted != headers.get("etag") or wanted.startswith("W/")):
            return Reply(412)
        with open(path, "rb") as file:
            return ranged(request, file.read(), headers)

    def index(self, request: Request, path: str) -> Reply:
        if not path.endswith("/"):
            return Reply(301, headers={"location": f"{request.raw_path}/?{request.raw_query}"})
        names = [quote(entry.name) + "/" * entry.is_dir() for entry in os.scandir(path)]
        links = [f'<a href="{name}">link</a>' for name in ["../", "?C=N", "/other", *names]]
        return Reply(200, "<html>" + "".join(links), {"content-type": "text/html"})

    def validators(self, stat: os.stat_result) -> dict[str, str]:
        etag = f'"{stat.st_ino:x}-{stat.st_mtime_ns:x}"'
        date = time.strftime("%a, %d %b %Y %H:%M:%S GMT", time.gmtime(stat.st_mtime))
        return {
            "etag": {"etag": etag, "last-modified": date},
            "weak": {"etag": f"W/{etag}"},
            "date": {"last-modified": date},
            "none": {},
        }[self.settings.get("validator", "etag")]


if __name__ == "__main__":
    main(Web)
