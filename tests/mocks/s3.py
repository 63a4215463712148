"""A strict S3 with one bucket, s3://bucket, whose objects are the files below `root`.

It takes the keys testkey and testsecret123. A file that a test puts there counts as uploaded as it
is now, with the kind of checksum that `checksum` names: none, crc32, crc32c, crc64nvme, sha1 or
sha256. A kind such as crc32/1000 is a composite of parts of that size. Commands:

    put KEY FILE [KIND]   stores a copy of a file under any key, even one that is no path
    rewrite KEY FILE [KIND]   the same, but the object keeps its metadata
    clone FROM TO         copies an object with its metadata and its kind
    kind KEY [KIND]       sets one object's kind, and tells it
    freeze KEY            keeps its checksum and ETag whatever happens to the file, as rot does
    gzip KEY              packs the object, and gives it Content-Encoding: gzip
    uploads               tells the number of unfinished uploads
    forget                drops them

Settings, besides `root` (bucket), `checksum` (crc64nvme), `page` (1000) and `min_part` (5 MiB):

    public=1, token=T, region=R, skew=SECONDS, lifetime=SECONDS (of temporary keys)
    redirects=URL   answers a wrong region with a 301 to there, and not with a 400
    name=BUCKET     in place of "bucket"
    denies=A,B      list, read or both; without a right to list, an absent key is denied too
    demands_encryption=ALGORITHM, default_key=KMS_KEY (which the bucket tells), requester_pays=1
    quirks=A,B      any of QUIRKS
"""

import base64
import gzip
import hashlib
import os
import time
import zlib
from collections.abc import Callable
from functools import cache
from urllib.parse import quote_plus, unquote

from crc import crc32c, crc64nvme
from s3_auth import Authority, Refusal, require
from server import Reply, Request, main, ranged

QUIRKS = {
    "ignores_checksums": "neither checks nor keeps them",
    "r2": "whole-object checksums of uploads in parts are CRC64NVME only",
    "before_2025": "knows neither checksum types nor CRC64NVME",
    "bare_composites": "shows them without their type and their count of parts",
    "no_attributes": "answers GetObjectAttributes with 501",
    "ignores_attributes": "answers it with the object",
    "no_part_checksums": "does not tell them",
    "ignores_if_match": "on reads and on DELETE",
    "no_conditional_delete": "answers it with 501",
    "no_conditional_writes": "answers them with 501",
    "ceph": "wants bare ETags in the If-Match of a PUT, and completes uploads unconditionally",
    "one_checksum": "refuses Content-MD5 beside another checksum",
    "plain_keys": "ignores encoding-type",
    "empty_pages": "puts one before each page of a listing",
}

DIGESTS: dict[str, Callable[[bytes], bytes]] = {
    "crc32": lambda data: zlib.crc32(data).to_bytes(4, "big"),
    "crc32c": crc32c,
    "crc64nvme": crc64nvme,
    "sha1": lambda data: hashlib.sha1(data).digest(),
    "sha256": lambda data: hashlib.sha256(data).digest(),
}


@cache
def checksum(algorithm: str, data: bytes) -> str:
    return base64.b64encode(DIGESTS[algorithm](data)).decode()


def etag(data: bytes) -> str:
    return f'"{hashlib.md5(data).hexdigest()}"'


def elements(**members: object) -> str:
    def escape(value: object) -> str:
        return str(value).replace("&", "&amp;").replace("<", "&lt;").replace('"', "&quot;")

    return "".join(f"<{name}>{escape(value)}</{name}>" for name, value in members.items())


def document(root: str, content: str, headers: dict[str, str] | None = None) -> Reply:
    namespace = 'xmlns="http://s3.amazonaws.com/doc/2006-03-01/"'
    return Reply(200, f'<?xml version="1.0"?>\n<{root} {namespace}>{content}</{root}>', headers)


Metadata = dict[str, str]


def metadata_of(request: Request) -> Metadata:
    return {name: text for name, text in request.headers.items() if name.startswith("x-amz-meta-")}


class Description:
    """What the store recorded of an object. A kind such as crc32+1000 is whole, but in parts."""

    def __init__(self, content: bytes, kind: str) -> None:
        self.content, self.is_composite = content, "/" in kind
        self.algorithm, _, part_size = kind.replace("+", "/").partition("/")
        size = int(part_size or 0)
        self.parts = [content[i : i + size] for i in range(0, len(content), size)] if size else []
        self.is_composite &= bool(self.parts)
        self.etag = etag(content)[:-1] + (f'-{len(self.parts)}"' if self.parts else '"')

    def checksum(self) -> str:
        if not self.is_composite:
            return checksum(self.algorithm, self.content)
        digests = b"".join(DIGESTS[self.algorithm](part) for part in self.parts)
        return f"{checksum(self.algorithm, digests)}-{len(self.parts)}"


class Upload:
    def __init__(self, key: str, algorithm: str, is_composite: bool, metadata: Metadata) -> None:
        self.key, self.algorithm, self.is_composite = key, algorithm, is_composite
        self.metadata = metadata
        self.parts: dict[int, bytes] = {}


class S3(Authority):
    def __init__(self, **settings: str) -> None:
        self.root = settings.get("root", "bucket")
        self.pathless: dict[str, bytes] = {}
        self.kinds: dict[str, str] = {}
        self.encodings: dict[str, str] = {}
        self.metadata: dict[str, Metadata] = {}
        self.frozen: dict[str, Description] = {}
        self.uploads: dict[str, Upload] = {}
        self.started = 0
        super().__init__(**settings)

    def has(self, quirk: str) -> bool:
        quirks = set(self.settings.get("quirks", "").split(",")) - {""}
        assert quirks | {quirk} <= QUIRKS.keys()
        return quirk in quirks

    def page_size(self) -> int:
        return int(self.settings.get("page", 1000))

    # Commands

    def do_put(self, key: str, path: str, kind: str = "") -> None:
        with open(path, "rb") as file:
            self.store(key, file.read(), kind or self.do_kind(""))

    def do_rewrite(self, key: str, path: str, kind: str = "") -> None:
        with open(path, "rb") as file:
            self.store(key, file.read(), kind or self.do_kind(key), self.metadata.get(key))

    def do_clone(self, source: str, key: str) -> None:
        self.store(key, self.content(source), self.do_kind(source), self.metadata.get(source))

    def do_kind(self, key: str, kind: str = "") -> str:
        if kind:
            self.kinds[key] = kind
        return self.kinds.get(key, self.settings.get("checksum", "crc64nvme"))

    def do_freeze(self, key: str) -> None:
        self.frozen[key] = self.describe(key)

    def do_gzip(self, key: str) -> None:
        self.store(key, gzip.compress(self.content(key)), self.do_kind(key))
        self.encodings[key] = "gzip"

    def do_uploads(self) -> int:
        return len(self.uploads)

    def do_forget(self) -> None:
        self.uploads.clear()

    # Storage

    def path(self, key: str) -> str:
        return "" if {"", ".", ".."} & set(key.split("/")) else os.path.join(self.root, key)

    def exists(self, key: str) -> bool:
        return key in self.pathless or os.path.isfile(self.path(key))

    def all_keys(self) -> list[str]:
        paths = (os.path.join(top, name) for top, _, names in os.walk(self.root) for name in names)
        return sorted([*self.pathless, *(os.path.relpath(path, self.root) for path in paths)])

    def content(self, key: str) -> bytes:
        require(self.exists(key), 404, "NoSuchKey")
        if key in self.pathless:
            return self.pathless[key]
        with open(self.path(key), "rb") as file:
            return file.read()

    def describe(self, key: str) -> Description:
        return self.frozen.get(key) or Description(self.content(key), self.do_kind(key))

    def modified(self, key: str, form: str) -> str:
        seconds = 1700000000 if key in self.pathless else os.path.getmtime(self.path(key))
        return time.strftime(form, time.gmtime(seconds))

    def discard(self, key: str) -> None:
        for records in self.pathless, self.kinds, self.encodings, self.metadata, self.frozen:
            records.pop(key, None)
        if self.exists(key):
            os.remove(self.path(key))

    def store(self, key: str, content: bytes, kind: str, metadata: Metadata | None = None) -> None:
        self.discard(key)
        self.kinds[key], self.metadata[key] = kind, metadata or {}
        try:
            os.makedirs(os.path.dirname(self.path(key)), exist_ok=True)
            with open(self.path(key), "wb") as file:
                file.write(content)
        except OSError:
            self.pathless[key] = content

    # Requests

    def handle(self, request: Request) -> Reply:
        try:
            reply = self.hand_out(request) or self.route(request)
        except Refusal as refusal:
            reply = refusal.reply
        reply.headers["date"] = time.strftime("%a, %d %b %Y %H:%M:%S GMT", time.gmtime(self.now()))
        return reply

    def route(self, request: Request) -> Reply:
        self.authenticate(request)
        bucket, _, key = request.path[1:].partition("/")
        require(bucket == self.settings.get("name", "bucket"), 404, "NoSuchBucket")
        self.check_policy(request, key)
        if "encryption" in request.query:
            return self.get_encryption()
        topic = next((t for t in ("uploads", "uploadId", "attributes") if t in request.query), "")
        operations = {
            ("GET", ""): self.get_object,
            ("HEAD", ""): self.get_object,
            ("PUT", ""): self.put_object,
            ("DELETE", ""): self.delete_object,
            ("GET", "attributes"): self.get_attributes,
            ("POST", "uploads"): self.create_upload,
            ("PUT", "uploadId"): self.upload_part,
            ("GET", "uploadId"): self.list_parts,
            ("POST", "uploadId"): self.complete_upload,
            ("DELETE", "uploadId"): self.abort_upload,
        }
        if not key and request.method == "GET" and request.query.get("list-type") == "2":
            return self.list_objects(request.query)
        require(key and (request.method, topic) in operations, 501, "NotImplemented")
        return operations[request.method, topic](request, key)

    def check_policy(self, request: Request, key: str) -> None:
        settings, headers = self.settings, request.headers
        denied, reads = settings.get("denies", "").split(","), request.method in ("GET", "HEAD")
        if "requester_pays" in settings:
            require(headers.get("x-amz-request-payer") == "requester", 403, "AccessDenied")
        if reads and "uploadId" not in request.query:
            needed = "read" if self.exists(key) else "list"
            require(needed not in denied, 403, "AccessDenied")
        algorithm = headers.get("x-amz-server-side-encryption")
        if "uploads" in request.query or (request.method == "PUT" and not request.query):
            require(algorithm == settings.get("demands_encryption", algorithm), 403, "AccessDenied")
        else:
            require(not algorithm, 400, "InvalidArgument")

    def get_encryption(self) -> Reply:
        require("default_key" in self.settings, 403, "AccessDenied")
        body = elements(SSEAlgorithm="aws:kms", KMSMasterKeyID=self.settings["default_key"])
        for name in "ApplyServerSideEncryptionByDefault", "Rule":
            body = f"<{name}>{body}</{name}>"
        return document("ServerSideEncryptionConfiguration", body)

    def list_objects(self, query: dict[str, str]) -> Reply:
        prefix, token = query.get("prefix", ""), query.get("continuation-token")
        names: dict[str, bool] = {}  # whether each is a folder
        for key in (key for key in self.all_keys() if key.startswith(prefix)):
            cut = key.find("/", len(prefix)) + 1 if query.get("delimiter") == "/" else 0
            names[key[:cut] or key] = bool(cut)
        require(token is None or token[:5] in ("a+/=&", "b+/=&"), 400, "InvalidArgument")
        after = os.fsdecode(bytes.fromhex(token[5:])) if token else ""
        rest = [name for name in names if name > after]
        is_empty = self.has("empty_pages") and not (token or "").startswith("b")
        page = [] if is_empty else rest[: self.page_size()]
        is_escaped = query.get("encoding-type") == "url" and not self.has("plain_keys")
        body = elements(IsTruncated=str(len(page) < len(rest)).lower())
        body += elements(EncodingType="url") * is_escaped
        if len(page) < len(rest):
            last = os.fsencode(page[-1] if page else after).hex()
            body += elements(NextContinuationToken=f"{'ab'[is_empty]}+/=&{last}")
        for name in page:
            shown = quote_plus(os.fsencode(name), "/") if is_escaped else name
            if names[name]:
                body += f"<CommonPrefixes>{elements(Prefix=shown)}</CommonPrefixes>"
                continue
            stamp = self.modified(name, "%Y-%m-%dT%H:%M:%S.250Z")
            size, tag = len(self.content(name)), self.describe(name).etag
            entry = elements(Key=shown, LastModified=stamp, ETag=tag, Size=size)
            body += f"<Contents>{entry}</Contents>"
        return document("ListBucketResult", body)

    def check_conditions(self, request: Request, key: str) -> None:
        if request.method in ("PUT", "POST") and self.has("no_conditional_writes"):
            require(
                not request.headers.keys() & {"if-match", "if-none-match"}, 501, "NotImplemented"
            )
        if request.method == "POST" and self.has("ceph"):
            return
        if "if-match" in request.headers:
            wanted = self.describe(key).etag
            wanted = wanted.strip('"') if request.method == "PUT" and self.has("ceph") else wanted
            require(request.headers["if-match"] == wanted, 412, "PreconditionFailed")
        if "if-none-match" in request.headers:
            require(request.headers["if-none-match"] == "*", 501, "NotImplemented")
            require(not self.exists(key), 412, "PreconditionFailed")

    def get_object(self, request: Request, key: str) -> Reply:
        content, stored = self.content(key), self.describe(key)
        if not self.has("ignores_if_match"):
            self.check_conditions(request, key)
        stamp = self.modified(key, "%a, %d %b %Y %H:%M:%S GMT")
        headers = {"etag": stored.etag, "last-modified": stamp} | self.metadata.get(key, {})
        headers["content-encoding"] = self.encodings.get(key, "")
        tells = (
            request.headers.get("x-amz-checksum-mode") == "ENABLED" and stored.algorithm != "none"
        )
        name = f"x-amz-checksum-{stored.algorithm}"
        if "partNumber" in request.query:
            index = int(request.query["partNumber"]) - 1
            require(0 <= index < len(stored.parts), 416, "InvalidPartNumber")
            if tells and stored.is_composite and not self.has("no_part_checksums"):
                headers[name] = checksum(stored.algorithm, stored.parts[index])
            headers["x-amz-mp-parts-count"] = str(len(stored.parts))
            return Reply(206, stored.parts[index], headers)
        if tells and "range" not in request.headers and self.has("bare_composites"):
            headers[name] = stored.checksum().partition("-")[0]
        elif tells and "range" not in request.headers:
            headers[name] = stored.checksum()
            headers["x-amz-checksum-type"] = "COMPOSITE" if stored.is_composite else "FULL_OBJECT"
        return ranged(request, content, headers)

    def page_of_parts(self, parts: dict[int, bytes], algorithm: str, marker: str) -> str:
        numbers = sorted(number for number in parts if number > int(marker))
        body = elements(IsTruncated=str(len(numbers) > self.page_size()).lower())
        for number in numbers[: self.page_size()]:
            part = parts[number]
            members = elements(PartNumber=number, Size=len(part), ETag=etag(part))
            if algorithm != "none" and not self.has("no_part_checksums"):
                members += elements(**{f"Checksum{algorithm.upper()}": checksum(algorithm, part)})
            body += f"<Part>{members}</Part>"
        return body

    def get_attributes(self, request: Request, key: str) -> Reply:
        if self.has("ignores_attributes"):
            return self.get_object(request, key)
        require(not self.has("no_attributes"), 501, "NotImplemented")
        wanted = request.headers.get("x-amz-object-attributes", "").split(",")
        require("ObjectParts" in wanted, 400, "InvalidArgument")
        stored = self.describe(key)
        parts = dict(enumerate(stored.parts, 1)) if stored.is_composite else {}
        marker = request.headers.get("x-amz-part-number-marker", "0")
        body = self.page_of_parts(parts, stored.algorithm, marker)
        return document("GetObjectAttributesResponse", f"<ObjectParts>{body}</ObjectParts>")

    def check_checksum(self, request: Request, content: bytes) -> str:
        """Returns the algorithm that the request came with."""
        given = [name for name in DIGESTS if f"x-amz-checksum-{name}" in request.headers]
        if "content-md5" in request.headers:
            require(not (given and self.has("one_checksum")), 400, "InvalidRequest")
            md5 = base64.b64encode(hashlib.md5(content).digest()).decode()
            require(request.headers["content-md5"] == md5, 400, "BadDigest")
        if not given or self.has("ignores_checksums"):
            return "none"
        require(len(given) == 1, 400, "InvalidRequest")
        value = request.headers[f"x-amz-checksum-{given[0]}"]
        require(value == checksum(given[0], content), 400, "BadDigest")
        return given[0]

    def source_of(self, request: Request) -> Description:
        bucket, _, key = unquote(request.headers["x-amz-copy-source"]).lstrip("/").partition("/")
        require(bucket == "bucket", 404, "NoSuchBucket")
        source = self.describe(key)
        wanted = request.headers.get("x-amz-copy-source-if-match", source.etag)
        require(wanted == source.etag, 412, "PreconditionFailed")
        return source

    def put_object(self, request: Request, key: str) -> Reply:
        require("content-length" in request.headers, 411, "MissingContentLength")
        if "x-amz-copy-source" in request.headers:
            source = self.source_of(request)
            self.store(key, source.content, source.algorithm)
            return document("CopyObjectResult", elements(ETag=self.describe(key).etag))
        algorithm = self.check_checksum(request, request.body)
        self.check_conditions(request, key)
        self.store(key, request.body, algorithm, metadata_of(request))
        name = f"x-amz-checksum-{algorithm}"
        return Reply(200, headers={"etag": etag(request.body), name: request.headers.get(name, "")})

    def delete_object(self, request: Request, key: str) -> Reply:
        if "if-match" in request.headers and not self.has("ignores_if_match"):
            require(not self.has("no_conditional_delete"), 501, "NotImplemented")
            self.check_conditions(request, key)
        self.discard(key)
        return Reply(204)

    def create_upload(self, request: Request, key: str) -> Reply:
        algorithm = request.headers.get("x-amz-checksum-algorithm", "none").lower()
        usual = "FULL_OBJECT" if algorithm == "crc64nvme" else "COMPOSITE"
        kind = request.headers.get("x-amz-checksum-type", usual)
        echo = {"x-amz-checksum-algorithm": algorithm.upper(), "x-amz-checksum-type": kind}
        if self.has("ignores_checksums") or algorithm == "none":
            algorithm, kind, echo = "none", "FULL_OBJECT", {}
        elif self.has("before_2025"):
            require(algorithm != "crc64nvme", 400, "InvalidArgument")
            kind, echo["x-amz-checksum-type"] = usual, ""
        elif kind != usual:
            require(algorithm in ("crc32", "crc32c") and not self.has("r2"), 400, "InvalidRequest")
        self.started += 1
        name = f"upload {self.started}+/=&"
        self.uploads[name] = Upload(key, algorithm, kind == "COMPOSITE", metadata_of(request))
        return document("InitiateMultipartUploadResult", elements(UploadId=name), echo)

    def upload_of(self, request: Request, key: str) -> Upload:
        name = request.query["uploadId"]
        require(name in self.uploads and self.uploads[name].key == key, 404, "NoSuchUpload")
        return self.uploads[name]

    def upload_part(self, request: Request, key: str) -> Reply:
        upload, number = self.upload_of(request, key), int(request.query["partNumber"])
        require(1 <= number <= 10000, 400, "InvalidArgument")
        if "x-amz-copy-source" in request.headers:
            extent = request.headers["x-amz-copy-source-range"].removeprefix("bytes=")
            first, last = map(int, extent.split("-"))
            content = self.source_of(request).content
            require(first <= last < len(content), 400, "InvalidArgument")
            upload.parts[number] = content[first : last + 1]
            return document("CopyPartResult", elements(ETag=etag(upload.parts[number])))
        require(
            self.check_checksum(request, request.body) == upload.algorithm, 400, "InvalidRequest"
        )
        upload.parts[number] = request.body
        name = f"x-amz-checksum-{upload.algorithm}"
        return Reply(200, headers={"etag": etag(request.body), name: request.headers.get(name, "")})

    def list_parts(self, request: Request, key: str) -> Reply:
        upload, marker = self.upload_of(request, key), request.query.get("part-number-marker", "0")
        return document(
            "ListPartsResult", self.page_of_parts(upload.parts, upload.algorithm, marker)
        )

    def chosen_parts(self, request: Request, upload: Upload) -> list[bytes]:
        from xml.etree import ElementTree  # slow to import, and most tests do not come here

        require("form" not in request.headers.get("content-type", ""), 400, "InvalidRequest")
        parts = []
        for number, entry in enumerate(ElementTree.fromstring(request.body), 1):
            require(entry.findtext("{*}PartNumber") == str(number), 400, "InvalidPartOrder")
            part = upload.parts.get(number, b"")
            require(part and entry.findtext("{*}ETag") == etag(part), 400, "InvalidPart")
            if upload.algorithm != "none":
                given = entry.findtext(f"{{*}}Checksum{upload.algorithm.upper()}")
                require(given == checksum(upload.algorithm, part), 400, "InvalidPart")
            parts.append(part)
        sizes = {len(part) for part in parts[:-1]}
        least = int(self.settings.get("min_part", 5 << 20))
        require(parts and all(size >= least for size in sizes), 400, "EntityTooSmall")
        require(len(sizes) <= 1, 400, "InvalidPart")
        return parts

    def complete_upload(self, request: Request, key: str) -> Reply:
        upload = self.upload_of(request, key)
        parts = self.chosen_parts(request, upload)
        content = b"".join(parts)
        allowed = ["none"] if upload.is_composite else ["none", upload.algorithm]
        require(self.check_checksum(request, content) in allowed, 400, "BadDigest")
        size = request.headers.get("x-amz-mp-object-size", len(content))
        require(int(size) == len(content), 400, "InvalidRequest")
        self.check_conditions(request, key)
        kind = f"{upload.algorithm}{'+/'[upload.is_composite]}{len(parts[0])}"
        self.store(key, content, kind, upload.metadata)
        del self.uploads[request.query["uploadId"]]
        reply = document("CompleteMultipartUploadResult", elements(ETag=self.describe(key).etag))
        reply.body = reply.body.replace(b"\n", b"\n   ", 1)  # as while a slow one is kept alive
        return reply

    def abort_upload(self, request: Request, key: str) -> Reply:
        self.upload_of(request, key)
        del self.uploads[request.query["uploadId"]]
        return Reply(204)


if __name__ == "__main__":
    main(S3)
