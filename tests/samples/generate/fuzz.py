"""Writes tests/fuzz/seeds: cases for what the samples lack, in the form of tests/fuzz/case.h.

Run it as `python -P tests/samples/generate/fuzz.py`, with bsdtar and ckptcheck on the PATH.
"""

import base64
import bz2
import gzip
import hashlib
import io
import json
import lzma
import shutil
import subprocess
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path, PurePath

import google_crc32c
import tensorstore as ts
import zstandard

SAMPLES = Path(__file__).resolve().parents[1]
SEEDS = SAMPLES.parent / "fuzz" / "seeds"

Files = Mapping[str, bytes | str | PurePath]
"""By their paths. A PurePath stands for a link."""


def write(name: str, files: Files, action: str = "check") -> None:
    case = action.encode()
    for path, content in files.items():
        case += f"\n--8<-- {'link' if isinstance(content, PurePath) else 'file'} {path}\n".encode()
        case += content if isinstance(content, bytes) else str(content).encode()
    (SEEDS / name).parent.mkdir(parents=True, exist_ok=True)
    (SEEDS / name).write_bytes(case)


def files_in(folder: Path) -> dict[str, bytes]:
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


def sha256(content: str) -> str:
    return hashlib.sha256(content.encode()).hexdigest()


def descriptor(content: str) -> dict[str, object]:
    return {"digest": f"sha256:{sha256(content)}", "size": len(content)}


def safetensors(name: str) -> bytes:
    header = json.dumps({name: {"dtype": "F16", "shape": [2], "data_offsets": [0, 4]}}).encode()
    return len(header).to_bytes(8, "little") + header + b"\0<\0<"


def records() -> None:
    manifest = json.dumps({"config": descriptor("{}"), "layers": [descriptor("abc")]})
    blobs = {f"blobs/sha256-{sha256(blob)}": blob for blob in ("{}", "abc")}
    write("records/ollama", {"manifests/registry.ollama.ai/library/tiny/latest": manifest, **blobs})
    write("records/ollama-orphan", {"manifests/.keep": "", **blobs})
    blobs = {f"blobs/sha256/{sha256(blob)}": blob for blob in ("{}", "abc", manifest)}
    index = json.dumps({"manifests": [descriptor(manifest)]})
    write("records/oci", {"index.json": index, "oci-layout": "{}", **blobs})
    digest = sha256("abc")
    integrity = json.dumps({"algorithm": "sha256", "files": {"a": digest}}, indent=2)
    write("records/megatron", {"integrity.json": integrity, "a": "abc"})
    lines = f"# sums\n{digest}  a\n\\{digest} *b\\\\c\r\nSHA256 (a) = {digest}\n"
    write("records/sums", {"SHA256SUMS": lines, "a": "abc", "b\\c": "abc"})
    sidecar = b"crc\0\0\0\2\0" + zlib.crc32(b"abc").to_bytes(4, "big")
    write("parquet/sidecar", {".a.csv.crc": sidecar, "a.csv": "abc"})
    write("records/utf-16", {"a.sha256": f"{digest}\r\n".encode("utf-16"), "a": "abc"})
    shared, link = f"blobs/00/{'0' * 64}", f"models--a--b/blobs/{digest}"
    store: Files = {
        shared: "abc",
        f"{shared}.refs": f"{link}\n",
        "blobs/.huggingface-shared-blobs": "1\n",
        link: PurePath("../..", shared),
    }
    write("records/shared-blobs", store, "named")


def hub_models() -> None:
    shards = {f"model-0000{i}-of-00002.safetensors": safetensors(f"w{i}") for i in (1, 2)}
    index = json.dumps({"weight_map": dict(zip(("w1", "w2"), shards, strict=True))})
    write("hub-models/shard-set", shards)
    write("hub-models/shard-index", {"model.safetensors.index.json": index, **shards})
    write("hub-models/config", {"adapter_config.json": '{"peft_version": "0.1", "r": NaN}'})
    whole = safetensors("w")
    parts = {"m.safetensors.part1of2": whole[:40], "m.safetensors.part2of2": whole[40:]}
    write("hub-models/parts", parts)


def archives() -> None:
    members = {"a/lines.jsonl": b'{"a": 1}\n[2]\n', "a/m.safetensors": safetensors("w")}
    for method in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as archive:
            for name, content in members.items():
                archive.writestr(zipfile.ZipInfo(name), content, method)
        write(f"archives/zip-{method}", {"a.zip": packed.getvalue()})
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "a").mkdir()
        for name, content in members.items():
            Path(folder, name).write_bytes(content)
        Path(folder, "a/link.jsonl").symlink_to("lines.jsonl")
        kinds = {
            "cpio": "--format=newc",
            "7z": "--format=7zip --options=compression=store",
            "tar.lz4": "--lz4",
        }
        for suffix, options in kinds.items():
            command = ["bsdtar", "-cf", f"a.{suffix}", *options.split(), "a"]
            subprocess.run(command, cwd=folder, check=True)
            write(f"archives/{suffix}", {f"a.{suffix}": Path(folder, f"a.{suffix}").read_bytes()})
    for number in (tarfile.GNU_FORMAT, tarfile.PAX_FORMAT):
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w", format=number) as tar:
            member = tarfile.TarInfo("long/" * 20 + "m.safetensors")
            member.size = len(safetensors("w"))
            tar.addfile(member, io.BytesIO(safetensors("w")))
            size = packed.tell() + 2 * tarfile.BLOCKSIZE
        plain = packed.getvalue()[:size]
        write(f"archives/tar-{number}", {"a.tar": plain})
    write("archives/tar.gz", {"a.tar.gz": gzip.compress(plain, 0, mtime=0)})
    codecs = {"xz": lzma, "bz2": bz2, "zst": zstandard}
    for suffix, codec in codecs.items():
        write(f"archives/{suffix}", {f"m.safetensors.{suffix}": codec.compress(safetensors("w"))})


def plain_ocdbt(sample: str) -> None:
    """A mutation seldom survives zstd, so the same keys go into a store without it."""
    source = SAMPLES / "jax" / sample
    old = ts.KvStore.open({"driver": "ocdbt", "base": f"file://{source}/"}).result()
    config = {"compression": None, "max_decoded_node_bytes": 500, "max_inline_value_bytes": 300}
    with tempfile.TemporaryDirectory() as folder:
        new = ts.KvStore.open({"driver": "ocdbt", "base": f"file://{folder}/", "config": config})
        with ts.Transaction(atomic=True) as transaction:
            for key in old.list().result():
                new.result().with_transaction(transaction)[key] = old[key]
        rest = {path: data for path, data in files_in(source).items() if path.startswith("_")}
        write(f"jax/{sample.removeprefix('good-')}", files_in(Path(folder)) | rest)


def statements() -> None:
    whole = {"method": "files", "hash_type": "sha256", "allow_symlinks": False}
    sharded = whole | {"method": "shards", "shard_size": 2, "ignore_paths": ["other"]}
    for name, serialization, algorithm, pieces in (
        ("files", whole, "sha256", {"a": "abc"}),
        ("shards", sharded, "sha256-sharded-2", {"a:0:2": "ab", "a:2:3": "c"}),
    ):
        digests = b"".join(bytes.fromhex(sha256(piece)) for piece in pieces.values())
        resources = [
            {"name": key, "algorithm": algorithm, "digest": sha256(piece)}
            for key, piece in pieces.items()
        ]
        statement = {
            "_type": "https://in-toto.io/Statement/v1",
            "subject": [{"name": "m", "digest": {"sha256": hashlib.sha256(digests).hexdigest()}}],
            "predicateType": "https://model_signing/signature/v1.0",
            "predicate": {"serialization": serialization, "resources": resources},
        }
        write(f"seal/signed-{name}", {"model.sig": json.dumps(statement), "a": "abc"}, "signed")
    bundle = {
        "mediaType": "application/vnd.dev.sigstore.bundle.v0.3+json",
        "verificationMaterial": {"publicKey": {"hint": sha256("")}},
        "dsseEnvelope": {
            "payloadType": "application/vnd.in-toto+json",
            "payload": "e30=",
            "signatures": [{"sig": "MAYCAQECAQE="}],
        },
    }
    write("seal/bundle", {"model.sig": json.dumps(bundle), "a": "abc"}, "bundle")


def leftovers() -> None:
    site = "lib/python3.11/site-packages"
    venv: Files = {
        "pyvenv.cfg": "home = /gone\n",
        "bin/python": PurePath("python3"),
        "bin/python3": PurePath("/gone/python3"),
        f"{site}/a/tests/broken.whl": "PK",
        f"{site}/~b/broken.pyc": "",
    }
    write("python/venv", venv)
    saved = files_in(SAMPLES / "tensorflow" / "good-strings")
    run = {name.replace("text", "ckpt-1"): content for name, content in saved.items()}
    state = 'model_checkpoint_path: "ckpt-1"\nall_model_checkpoint_timestamps: 1.5\n'
    partial = {"ckpt-2_temp/part-00000-of-00001.index": "", "checkpoint": state}
    write("tf-checkpoint/unfinished", {**run, **partial})


def reply(status: int, headers: str = "", body: bytes | str = b"") -> bytes:
    """As tests/fuzz/script.h has it. The headers are separated by " | "."""
    head = "".join(f"{line}\n" for line in [str(status), *filter(None, headers.split(" | "))])
    return head.encode() + b"\n" + (body.encode() if isinstance(body, str) else body)


def xml(name: str, *children: str, **leaves: object) -> str:
    inner = "".join(children) + "".join(f"<{tag}>{text}</{tag}>" for tag, text in leaves.items())
    return f"<{name}>{inner}</{name}>"


def crc_text(crc: int) -> str:
    return base64.b64encode(crc.to_bytes(4)).decode()


MODEL = (SAMPLES / "torch" / "good-deflated.npz").read_bytes()
STORED = 'etag: "v1" | last-modified: Tue, 14 Nov 2023 22:13:20 GMT'
CONTENT = reply(200, f"{STORED} | accept-ranges: bytes | x-goog-generation: 7", MODEL)
CRC_OF_ABC = crc_text(google_crc32c.value(b"abc"))


def s3() -> None:
    entry = xml(
        "Contents",
        Key="a%20b.npz",
        Size=len(MODEL),
        ETag="&quot;v1&quot;",
        LastModified="2023-11-14T22:13:20.000Z",
    )
    folder = xml("CommonPrefixes", Prefix="sub/")
    first = xml("ListBucketResult", folder, IsTruncated="true", NextContinuationToken="t")
    last = xml("ListBucketResult", entry, IsTruncated="false", EncodingType="url")
    crc = zlib.crc32(MODEL)
    head = f"{STORED} | content-length: {len(MODEL)} | x-amz-checksum-crc32: "
    listing = {
        "prefix=sub%2F": reply(200, "", xml("ListBucketResult", IsTruncated="false")),
        "prefix=": reply(200, "", first),
        "continuation-token=t": reply(200, "", last),
        "HEAD http://127.0.0.1:1/bucket/a": reply(200, head + crc_text(crc)),
        "GET http://127.0.0.1:1/bucket/a": CONTENT,
    }
    write("replies/s3-folder", listing, "s3")
    part = xml("Part", PartNumber=1, Size=len(MODEL), ChecksumCRC32=crc_text(crc))
    attributes = xml("ObjectParts", part, IsTruncated="false", PartsCount=1)
    composite = {
        "prefix=": reply(200, "", last),
        "HEAD http://127.0.0.1:1/bucket/a": reply(
            200, f"{head}{crc_text(zlib.crc32(crc.to_bytes(4)))}-1"
        ),
        "1:1/bucket/a%20b.npz?attributes=$": reply(
            200, STORED, xml("GetObjectAttributesResponse", attributes, ETag="v1")
        ),
        "GET http://127.0.0.1:1/bucket/a": CONTENT,
    }
    write("replies/s3-composite", composite, "s3")
    moved = xml("Error", Code="AuthorizationHeaderMalformed", Region="eu-west-1", Message="no")
    skewed = xml("Error", Code="RequestTimeTooSkewed")
    refusals = {
        "HEAD": reply(403, "retry-after: 1"),
        "GET": reply(400, "x-amz-bucket-region: eu-west-1", moved),
        "GET ": reply(403, "date: Tue, 14 Nov 2023 22:13:20 GMT", skewed),
    }
    write("replies/s3-refusals", refusals, "s3")
    stored = xml("Part", PartNumber=1, Size=2, ETag="p", ChecksumCRC32C="4qIpNg==")
    upload = {
        "uploads=": reply(
            200,
            "x-amz-checksum-type: FULL_OBJECT | x-amz-checksum-algorithm: CRC32C",
            xml("InitiateMultipartUploadResult", UploadId="u"),
        ),
        "partNumber=1": reply(200, 'etag: "p"'),
        "partNumber=2": reply(500, "", xml("Error", Code="InternalError")),
        "partNumber=2 ": reply(200, 'etag: "q"'),
        "marker": reply(200, "", xml("ListPartsResult", stored, IsTruncated="false")),
        "POST": reply(200, "", xml("CompleteMultipartUploadResult", ChecksumCRC32C=CRC_OF_ABC)),
    }
    write("replies/s3-upload", upload, "s3-upload")


def gcs() -> None:
    item = {
        "name": "a.npz",
        "size": str(len(MODEL)),
        "generation": "7",
        "updated": "2023-11-14T22:13:20.5+01:00",
        "crc32c": crc_text(google_crc32c.value(MODEL)),
        "contentEncoding": "identity",
    }
    listing = {
        "alt=media": CONTENT,
        "prefix=sub%2F": reply(403, "", '{"error": {"message": "no"}}'),
        "prefix=": reply(200, "", '{"prefixes": ["sub/"], "nextPageToken": "t"}'),
        "pageToken=t": reply(200, "", json.dumps({"items": [item]})),
    }
    write("replies/gcs-folder", listing, "gcs")
    upload = {
        "POST": reply(200, "location: http://127.0.0.1:1/upload/storage/v1/b/bucket/o?upload_id=u"),
        "PUT": reply(308, "range: bytes=0-1"),
        "PUT ": reply(308, "range: bytes=0-1"),
        "PUT  ": reply(200, "", json.dumps(item | {"size": "3", "crc32c": CRC_OF_ABC})),
    }
    write("replies/gcs-upload", upload, "gcs-upload")


def hub() -> None:
    digest = hashlib.sha256(MODEL).hexdigest()
    commit = f"x-repo-commit: {'c' * 40}"
    content = reply(200, f'etag: "{digest}" | accept-ranges: bytes', MODEL)
    lfs = {"oid": digest, "size": len(MODEL)}
    files = [
        {"type": "file", "path": "a.npz", "size": 9, "oid": "0" * 40, "lfs": lfs},
        {"type": "file", "path": "notes", "size": len(MODEL), "oid": "1" * 40},
    ]
    linked = f'x-linked-size: {len(MODEL)} | x-linked-etag: "{digest}"'
    redirect = reply(302, f"{commit} | {linked} | location: /cdn?signature=s")
    folder = {
        "cursor=c": reply(200, commit, json.dumps(files)),
        "/tree/": reply(200, 'link: </page?cursor=c>; rel="next"', "[]"),
        "/notes.seal": reply(404, 'x-error-code: EntryNotFound | ratelimit: "api";r=0;t=5'),
        "/resolve/": redirect,
        "/cdn": content,
    }
    write("replies/hub-folder", folder, "hub")


def web() -> None:
    page = "<a href=\"../\">up</a> <A HREF='a%20b-00001-of-00002.npz'> <a href=/m/c&amp;d>"
    folder = {
        "/m/a": CONTENT,
        "/m/$": reply(200, "content-type: text/html", page),
        "/m$": reply(301, "location: /m/"),
    }
    write("replies/web-folder", folder, "web")
    whole = reply(200, f"{STORED} | content-length: {len(MODEL)}", MODEL)
    write("replies/web-whole", {"/m$": whole}, "web")


def keys() -> None:
    aws = {"AccessKeyId": "a", "SecretAccessKey": "b", "SessionToken": "c"}
    aws["Expiration"] = "2033-11-14T22:13:20Z"
    role = xml("AssumeRoleWithWebIdentityResult", xml("Credentials", **aws))
    user = {"client_id": "a", "client_secret": "b", "refresh_token": "c", "quota_project_id": "d"}
    account = {"client_email": "a", "private_key": "b", "token_uri": "http://127.0.0.1:1/"}
    texts = {
        "aws-file": "[profile \"a b\"]\ns3 =\n  addressing_style = path\nx = 'y z' # c\n",
        "aws-process": json.dumps({"Version": 1, **aws}),
        "aws-role": xml("AssumeRoleWithWebIdentityResponse", role),
        "google-token": '{"access_token": "a", "expires_in": 3599}',
        "google-user": json.dumps({"type": "authorized_user", **user}),
        "google-account": json.dumps({"type": "service_account", **account}),
        "hub-url": "hf://datasets/org/name@refs/pr/1/a%20b",
        "url": "http://user:word@127.0.0.1:1/a/../b?c#d",
    }
    for name, text in texts.items():
        write(f"replies/{name}", {"text": text}, "credentials")


def parts() -> None:
    """The reports of two parts, on targets with damage, NaN and a seal."""
    for sample in ("tensorflow/good-sliced", "torch/good-nan/dcp", "seal/good-version-1"):
        with tempfile.TemporaryDirectory() as folder:
            shutil.copytree(SAMPLES / sample, folder, dirs_exist_ok=True)
            if "nan" not in sample:
                last = max(Path(folder).iterdir(), key=lambda path: path.name.removesuffix("index"))
                last.write_bytes(last.read_bytes()[:-9] + b"spoiled!!")
            payloads = {}
            for index in range(2):
                command = ["ckptcheck", "--json", f"--part={index}/2", "."]
                text = subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout
                slices = (json.loads(line).get("data", "") for line in text.splitlines())
                payloads[f".part-{index}"] = b"".join(map(base64.b64decode, slices))
            name = PurePath(sample).name.removeprefix("good-")
            write(f"parts/{name}", payloads | files_in(Path(folder)), "part-payloads")
    write("parts/lines", {"text": text}, "part-lines")


if __name__ == "__main__":
    for family in (
        records,
        hub_models,
        archives,
        statements,
        leftovers,
        s3,
        gcs,
        hub,
        web,
        keys,
        parts,
    ):
        family()
    for store in ("good-ocdbt-deep", "good-orbax", "good-orbax-zarr3"):
        plain_ocdbt(store)
