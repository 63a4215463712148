"""A strict Hugging Face Hub with one repository, hf://org/name, whose files lie below `root`.

Files over `lfs` bytes come from a second origin, by signed URLs and only in ranges. That origin
refuses a token. A commit stands for the files as they are, so changing one makes a new commit and
ends the old. Commands:

    cdn ...     runs a command on the second origin, such as `cdn fault cut=10` or `cdn log`
    commit      tells the commit

Settings, besides `root` (repo), `kind` (models), `branch` (main), `lfs` (1000) and `page` (1000).
With kind=buckets it is hf://buckets/org/name, which has no commits.

    token=T     makes it private; with gated=1 anyone may list it, with the hashes masked
"""

import hashlib
import json
import os
import re
import shlex
from urllib.parse import quote, unquote

from server import Reply, Request, Server, main, ranged

REPOSITORY = "org/name"


def git_id(content: bytes) -> str:
    return hashlib.sha1(b"blob %d\0%s" % (len(content), content)).hexdigest()


def error(status: int, code: str) -> Reply:
    return Reply(status, json.dumps({"error": code}), {"x-error-code": code})


class Downloads(Server):
    def __init__(self) -> None:
        super().__init__()
        self.blobs: dict[str, bytes] = {}

    def sign(self, content: bytes) -> str:
        name = hashlib.sha256(b"xet" + content).hexdigest()
        self.blobs[f"/{name}"] = content
        return f"{self.url}/{name}?Signature=secret%2B"

    def handle(self, request: Request) -> Reply:
        if "authorization" in request.headers:
            return Reply(400, "only one kind of authorization is allowed")
        if request.raw_query != "Signature=secret%2B":
            return Reply(403, "wrong signature")
        # As for the Hub's largest files. Its own client asks for whole files, though.
        if "range" not in request.headers and "ckptcheck" in request.headers["user-agent"]:
            return Reply(400, "too large")
        return ranged(request, self.blobs[request.path], {"etag": f'"{request.path[1:]}"'})


class Hub(Server):
    def __init__(self, **settings: str) -> None:
        usual = {"root": "repo", "kind": "models", "branch": "main", "lfs": "1000", "page": "1000"}
        self.downloads = Downloads()
        super().__init__(**usual | settings)

    def do_cdn(self, *words: str) -> str:
        return self.downloads.command(shlex.join(words))

    def do_commit(self) -> str:
        states = [
            (folder, name, (stat := os.stat(f"{folder}/{name}")).st_ino, stat.st_size)
            for folder, _, names in os.walk(self.settings["root"])
            for name in names
        ]
        return git_id(repr(sorted(states)).encode())

    def content(self, path: str) -> bytes:
        with open(f"{self.settings['root']}/{path}", "rb") as file:
            return file.read()

    def handle(self, request: Request) -> Reply:
        kind = self.settings["kind"]
        start = "" if kind == "models" else f"/{kind}"
        routes = {
            rf"/api/{kind}/{REPOSITORY}/tree/([^/]+)/?(.*)": self.tree,
            rf"/api/resolve-cache/{kind}/{REPOSITORY}/([^/]+)/(.+)": self.small_file,
            rf"{start}/{REPOSITORY}/resolve/([^/]+)/(.+)": self.file,
        }
        if kind == "buckets":
            routes = {
                rf"/api/buckets/{REPOSITORY}/tree()/?([^/]*)": self.bucket_tree,
                rf"/buckets/{REPOSITORY}/resolve()/(.+)": self.bucket_file,
            }
        token = self.settings.get("token")
        is_known = not token or request.headers.get("authorization") == f"Bearer {token}"
        for pattern, route in routes.items():
            if not (found := re.fullmatch(pattern, request.raw_path)):
                continue
            if not is_known and "gated" not in self.settings:
                break
            if not is_known and route != self.tree:
                return error(401, "GatedRepo")
            if found[1] and unquote(found[1]) not in (self.settings["branch"], self.do_commit()):
                return error(404, "RevisionNotFound")
            reply = route(request, unquote(found[2]))
            if not is_known:
                reply.body = re.sub(rb"[0-9a-f]{64}", b"*" * 64, reply.body)
            return reply
        return error(404 if "authorization" in request.headers else 401, "RepoNotFound")

    def entry(self, path: str) -> dict[str, object]:
        if os.path.isdir(f"{self.settings['root']}/{path}"):
            return {"type": "directory", "oid": git_id(path.encode()), "size": 0, "path": path}
        content = self.content(path)
        entry = {"type": "file", "oid": git_id(content), "size": len(content), "path": path}
        if len(content) <= int(self.settings["lfs"]):
            return entry
        lfs = {"oid": hashlib.sha256(content).hexdigest(), "size": len(content), "pointerSize": 130}
        return entry | {"oid": git_id(b"a pointer"), "lfs": lfs, "xetHash": "0" * 64}

    def tree(self, request: Request, folder: str) -> Reply:
        root = self.settings["root"]
        if not os.path.isdir(f"{root}/{folder}"):
            return error(404, "EntryNotFound")
        paths = []
        for place, folders, files in os.walk(f"{root}/{folder}"):
            paths += [os.path.relpath(f"{place}/{name}", root) for name in folders + files]
            if request.query.get("recursive", "").lower() != "true":
                break
        start = int(request.query.get("cursor", 0))
        end = start + int(self.settings["page"])
        query = f"recursive={request.query.get('recursive', 'false')}&cursor={end}"
        link = f'<{self.url}{request.raw_path}?{query}>; rel="next"' if end < len(paths) else ""
        entries = [self.entry(path) for path in sorted(paths)[start:end]]
        return Reply(200, json.dumps(entries), {"link": link, "content-type": "application/json"})

    def file(self, request: Request, path: str) -> Reply:
        if not os.path.isfile(f"{self.settings['root']}/{path}"):
            return error(404, "EntryNotFound")
        content, commit = self.content(path), self.do_commit()
        if len(content) > int(self.settings["lfs"]):
            status, tag = 302, hashlib.sha256(content).hexdigest()
            facts = {"x-linked-size": str(len(content)), "location": self.downloads.sign(content)}
        else:
            status, tag = 307, git_id(content)
            cache = f"/api/resolve-cache/{self.settings['kind']}/{REPOSITORY}"
            facts = {"location": f"{cache}/{commit}/{quote(path, safe='')}"}
        facts |= {"x-repo-commit": commit, "x-linked-etag": f'"{tag}"'}
        return Reply(status, "Redirecting", facts)

    def xet_hash(self, path: str) -> str:
        return hashlib.sha256(b"xet" + self.content(path)).hexdigest()

    def bucket_tree(self, request: Request, prefix: str) -> Reply:
        """The prefix is matched as text."""
        root, folder = self.settings["root"], prefix[: prefix.rfind("/") + 1]
        assert request.query["recursive"].lower() == "false"
        names = os.listdir(f"{root}/{folder}") if os.path.isdir(f"{root}/{folder}") else []
        entries: list[dict[str, object]] = []
        for path in sorted(folder + name for name in names if (folder + name).startswith(prefix)):
            entries.append(
                {"type": "directory", "path": path, "uploadedAt": "2026-01-01T00:00:00Z"}
            )
            if os.path.isfile(f"{root}/{path}"):
                size = len(self.content(path))
                entries[-1] |= {"type": "file", "size": size, "xetHash": self.xet_hash(path)}
        return Reply(200, json.dumps(entries), {"content-type": "application/json"})

    def bucket_file(self, request: Request, path: str) -> Reply:
        if not os.path.isfile(f"{self.settings['root']}/{path}"):
            return error(404, "EntryNotFound")
        content = self.content(path)
        facts = {"x-linked-size": str(len(content)), "location": self.downloads.sign(content)}
        return Reply(302, "Redirecting", facts | {"x-xet-hash": self.xet_hash(path)})

    def small_file(self, request: Request, path: str) -> Reply:
        content = self.content(path)
        facts = {"etag": f'W/"{git_id(content)}"', "x-repo-commit": self.do_commit()}
        return ranged(request, content, facts)


if __name__ == "__main__":
    main(Hub)
