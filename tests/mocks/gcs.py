"""A strict Google Cloud Storage with one bucket, gs://bucket, of the files below `root`.

A file that a test puts there counts as uploaded as it is now. Commands:

    put KEY FILE   stores a copy of a file under any key, even one that is no path
    rewrite KEY FILE   the same, but the object keeps its metadata
    clone FROM TO  copies an object with its metadata
    gzip KEY       packs the object, and serves it as one with Content-Encoding: gzip
    freeze KEY     keeps its checksum and generation whatever happens to the file, as rot does
    uploads        tells the number of unfinished uploads
    forget         drops them
    account FILE   writes a service account's credentials; `user FILE` those of a user
    revoke         ends all tokens, among them the ready one, hush-ready

Settings, besides `root` (bucket), `page` (1000) and `lifetime` (of a token, 3599):

    anonymous=A    what needs no token: write, which is the default, read or nothing
    empty_pages=1  puts an empty page before each page
    commit=N       keeps at most so many bytes of each chunk, and copies so many at a time
    unchecked=1    stores an upload whatever its CRC
"""

import base64
import gzip
import json
import os
import re
import time
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, unquote

from crc import crc32c
from gcs_auth import METADATA_PATH, Authority, as_json
from server import Reply, Request, main, ranged

QUANTUM = 256 * 1024


class Refusal(Exception):
    """Its arguments are a status and a message."""


@dataclass
class Upload:
    key: str
    crc: str | None
    size: str | None
    condition: str | None
    metadata: dict[str, str]
    data: bytearray = field(default_factory=bytearray)
    result: dict[str, Any] | None = None


def checksum(data: bytes) -> str:
    return base64.b64encode(crc32c(data)).decode()


def only(fields: str, page: dict[str, Any]) -> dict[str, Any]:
    """A partial response, for selectors such as "a,items(b,c)"."""
    chosen = {}
    for name, inner in re.findall(r"(\w+)(?:\((.*?)\))?", fields):
        if name in page:
            chosen[name] = [only(inner, item) for item in page[name]] if inner else page[name]
    return chosen


class Gcs(Authority):
    def __init__(self, **settings: str) -> None:
        self.root = settings.get("root", "bucket")
        self.odd: dict[str, bytes] = {}  # under keys that are no paths
        self.known: dict[str, tuple[bytes, dict[str, Any]]] = {}
        self.frozen: set[str] = set()
        self.uploads: dict[str, Upload] = {}
        self.serial = 1_700_000_000_000_000
        super().__init__(**settings)

    def do_put(self, key: str, path: str) -> None:
        with open(path, "rb") as file:
            self.store(key, file.read())

    def do_rewrite(self, key: str, path: str) -> None:
        with open(path, "rb") as file:
            self.store(key, file.read(), self.find(key)[1].get("metadata"))

    def do_clone(self, source: str, key: str) -> None:
        data, described = self.find(source)
        self.store(key, data, described.get("metadata"))

    def do_gzip(self, key: str) -> None:
        self.store(key, gzip.compress(self.find(key)[0]))["contentEncoding"] = "gzip"

    def do_freeze(self, key: str) -> None:
        self.find(key)
        self.frozen.add(key)

    def do_uploads(self) -> int:
        return sum(upload.result is None for upload in self.uploads.values())

    def do_forget(self) -> None:
        self.uploads.clear()

    def path_of(self, key: str) -> str | None:
        return None if {"", ".", ".."} & set(key.split("/")) else os.path.join(self.root, key)

    def keys(self) -> list[str]:
        paths = [os.path.join(top, name) for top, _, names in os.walk(self.root) for name in names]
        return sorted({os.path.relpath(path, self.root) for path in paths} | self.odd.keys())

    def store(self, key: str, data: bytes, custom: dict[str, str] | None = None) -> dict[str, Any]:
        self.known.pop(key, None)
        self.frozen.discard(key)
        if path := self.path_of(key):
            os.makedirs(os.path.dirname(path), exist_ok=True)
            with open(path, "wb") as file:
                file.write(data)
        else:
            self.odd[key] = data
        if custom:
            self.find(key)[1]["metadata"] = custom
        return self.find(key)[1]

    def find(self, key: str) -> tuple[bytes, dict[str, Any]]:
        path = self.path_of(key)
        if path and os.path.isfile(path):
            with open(path, "rb") as file:
                data, mtime = file.read(), os.path.getmtime(path)
        elif key in self.odd:
            data, mtime = self.odd[key], time.time()
        else:
            raise Refusal(404, f"No such object: bucket/{key}")
        if key not in self.known or (self.known[key][0] != data and key not in self.frozen):
            self.serial += 1
            self.known[key] = (
                data,
                {
                    "kind": "storage#object",
                    "bucket": "bucket",
                    "name": key,
                    "size": str(len(data)),
                    "generation": str(self.serial),
                    "crc32c": checksum(data),
                    "updated": time.strftime("%Y-%m-%dT%H:%M:%S.000Z", time.gmtime(mtime)),
                },
            )
        return data, self.known[key][1]

    def require(self, key: str, generation: str | None) -> None:
        try:
            current = self.find(key)[1]["generation"]
        except Refusal:
            current = "0"
        if generation not in (None, current):
            raise Refusal(412, "At least one of the pre-conditions you specified did not hold.")

    def handle(self, request: Request) -> Reply:
        if request.path in ("/token", METADATA_PATH):
            return self.grant(request)
        try:
            if refusal := self.refusal(request):
                raise Refusal(*refusal)
            return self.route(request)
        except Refusal as error:
            status, message = error.args
            return as_json(status, {"error": {"code": status, "message": message}})

    def route(self, request: Request) -> Reply:
        pattern = r"(/upload|/download)?/storage/v1/b/([^/]+)/o(?:/([^/]+))?"
        pattern += r"(?:/rewriteTo/b/bucket/o/([^/]+))?"
        parts = re.fullmatch(pattern, request.raw_path)
        if not parts or parts[2] != "bucket":
            raise Refusal(404, "The specified bucket does not exist.")
        if parts[1] == "/upload":
            return self.resume(request) if "upload_id" in request.query else self.begin(request)
        if not parts[3]:
            return self.page(request.query)
        key = unquote(parts[3])
        data, metadata = self.find(key)
        if request.query.get("generation") not in (None, metadata["generation"]):
            raise Refusal(404, f"No such object: bucket/{key}")
        self.require(key, request.query.get("ifGenerationMatch"))
        if parts[4]:
            return self.rewrite(request, key, unquote(parts[4]))
        if request.method == "DELETE":
            del self.known[key]
            if self.odd.pop(key, None) is None:
                os.remove(os.path.join(self.root, key))
            return Reply(204)
        if request.method == "PATCH":
            metadata["metadata"] = json.loads(request.body)["metadata"]
        if request.query.get("alt") != "media":
            return as_json(200, metadata)
        return self.download(request, data, metadata)

    def rewrite(self, request: Request, source: str, key: str) -> Reply:
        if request.method != "POST" or "content-length" not in request.headers:
            raise Refusal(411, "A POST with a Content-Length is required.")
        self.require(source, request.query.get("ifSourceGenerationMatch"))
        data = self.find(source)[0]
        copied = int(request.query.get("rewriteToken", "0").removesuffix("+/="))
        copied = min(copied + int(self.settings.get("commit", len(data))), len(data))
        answer = {"totalBytesRewritten": str(copied), "done": copied == len(data)}
        if answer["done"]:
            return as_json(200, answer | {"resource": self.store(key, data)})
        return as_json(200, answer | {"rewriteToken": f"{copied}+/="})

    def download(self, request: Request, data: bytes, metadata: dict[str, Any]) -> Reply:
        encoding = metadata.get("contentEncoding", "identity")
        headers = {
            "x-goog-generation": metadata["generation"],
            "x-goog-hash": f"crc32c={metadata['crc32c']}",
            "x-goog-stored-content-encoding": encoding,
        }
        if encoding == "identity":
            return ranged(request, data, headers)
        if "gzip" in request.headers.get("accept-encoding", ""):
            return ranged(request, data, headers | {"content-encoding": "gzip"})
        return Reply(200, gzip.decompress(data), headers | {"content-length": ""})

    def page(self, query: dict[str, str]) -> Reply:
        prefix, delimiter = query.get("prefix", ""), query.get("delimiter")
        names: dict[str, bool] = {}
        for key in self.keys():
            if key.startswith(prefix):
                first, joint, _ = key.removeprefix(prefix).partition(delimiter or "\0")
                names[prefix + first + joint] = bool(joint)
        token = re.fullmatch(r"(\d+)\+/=(empty)?", query.get("pageToken", "0+/=empty"))
        if not token:
            raise Refusal(400, "Invalid page token.")
        start = int(token[1])
        is_empty = token[2] and "empty_pages" in self.settings
        end = start if is_empty else start + int(self.settings.get("page", 1000))
        chosen = list(names)[start:end]
        members = {
            "kind": "storage#objects",
            "prefixes": [name for name in chosen if names[name]],
            "items": [self.find(name)[1] for name in chosen if not names[name]],
            "nextPageToken": end < len(names) and f"{end}+/={'' if is_empty else 'empty'}",
        }
        page = {name: value for name, value in members.items() if value}
        return as_json(200, only(query["fields"], page) if "fields" in query else page)

    def begin(self, request: Request) -> Reply:
        is_json = request.headers.get("content-type", "").startswith("application/json")
        if (request.method, request.query.get("uploadType"), is_json) != (
            "POST",
            "resumable",
            True,
        ):
            raise Refusal(400, "Only resumable uploads with JSON metadata are known here.")
        metadata = json.loads(request.body)
        key = request.query.get("name") or metadata["name"]
        condition = request.query.get("ifGenerationMatch")
        self.require(key, condition)
        self.serial += 1
        name = f"hush-upload-{self.serial}"
        size = request.headers.get("x-upload-content-length")
        custom = metadata.get("metadata", {})
        self.uploads[name] = Upload(key, metadata.get("crc32c"), size, condition, custom)
        query = f"uploadType=resumable&name={quote(key, safe='')}&upload_id={name}"
        return Reply(200, headers={"location": f"{self.url}{request.raw_path}?{query}"})

    def resume(self, request: Request) -> Reply:
        name = request.query["upload_id"]
        upload = self.uploads.get(name)
        if not upload:
            raise Refusal(404, "No such upload.")
        if upload.result:
            return as_json(200, upload.result)
        if request.method == "DELETE":
            del self.uploads[name]
            return Reply(499)
        pattern = r"bytes (?:\*|(\d+)-(\d+))/(\d+|\*)"
        extent = re.fullmatch(pattern, request.headers.get("content-range", ""))
        if request.method != "PUT" or not extent or "content-length" not in request.headers:
            raise Refusal(400, "Failed to parse Content-Range header.")
        if upload.size and extent[3] not in ("*", upload.size):
            raise Refusal(400, "The size differs from the one declared.")
        first, end = (int(extent[1]), int(extent[2]) + 1) if extent[1] else (0, 0)
        if len(request.body) != end - first or first > len(upload.data):
            raise Refusal(400, "Invalid request: the range does not follow what is stored.")
        if str(end) != extent[3] and len(request.body) % QUANTUM:
            raise Refusal(400, "Invalid request: a chunk must be a multiple of 262144 bytes.")
        upload.data += request.body[len(upload.data) - first :][
            : int(self.settings.get("commit", end))
        ]
        if str(len(upload.data)) == extent[3]:
            return self.finish(name)
        return Reply(
            308, headers={"range": f"bytes=0-{len(upload.data) - 1}"} if upload.data else {}
        )

    def finish(self, name: str) -> Reply:
        upload = self.uploads.pop(name)
        crc = checksum(bytes(upload.data))
        if upload.crc not in (None, crc) and "unchecked" not in self.settings:
            raise Refusal(400, f'Provided CRC32C "{upload.crc}" doesn\'t match calculated "{crc}".')
        self.require(upload.key, upload.condition)
        upload.result = self.store(upload.key, bytes(upload.data), upload.metadata)
        self.uploads[name] = upload
        return as_json(200, upload.result)


if __name__ == "__main__":
    main(Gcs)
