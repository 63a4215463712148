"""Checks Signature Version 4 as AWS does, and hands out temporary keys."""

import hashlib
import hmac
import json
import re
import time
from datetime import datetime
from urllib.parse import parse_qsl, quote, unquote_to_bytes

from server import Reply, Request, Server

KEY, SECRET = "testkey", "testsecret123"
ROLES = "/latest/meta-data/iam/security-credentials/"
AUTHORIZATION = re.compile(
    r"AWS4-HMAC-SHA256 Credential=([^/]+)/(\d{8}/([^/]+)/s3(?:express)?/aws4_request), ?"
    r"SignedHeaders=([^,]+), ?Signature=([0-9a-f]{64})"
)


class Refusal(Exception):
    def __init__(self, status: int, code: str, more: str = "", **headers: str) -> None:
        body = f"<Error><Code>{code}</Code><Message>The mock says no.</Message>{more}</Error>"
        self.reply = Reply(status, body, {k.replace("_", "-"): v for k, v in headers.items()})


def require(condition: object, status: int, code: str) -> None:
    if not condition:
        raise Refusal(status, code)


def signature(request: Request, names: list[str], scope: str, secret: str) -> str:
    def escape(text: str, safe: str = "") -> str:
        return quote(unquote_to_bytes(text), safe)

    pairs = [pair.partition("=") for pair in request.raw_query.split("&") if pair]
    query = sorted((escape(name), escape(value)) for name, _, value in pairs)
    canonical = [
        request.method,
        escape(request.raw_path, "/"),
        "&".join(f"{name}={value}" for name, value in query),
        *(f"{name}:{' '.join(request.headers.get(name, '').split())}" for name in sorted(names)),
        "",
        ";".join(sorted(names)),
        request.headers["x-amz-content-sha256"],
    ]
    digest = hashlib.sha256("\n".join(canonical).encode()).hexdigest()
    claim = f"AWS4-HMAC-SHA256\n{request.headers['x-amz-date']}\n{scope}\n{digest}"
    key = f"AWS4{secret}".encode()
    for link in [*scope.split("/"), claim]:
        key = hmac.digest(key, link.encode(), "sha256")
    return key.hex()


class Authority(Server):
    def __init__(self, **settings: str) -> None:
        self.keys: dict[str, tuple[str, str | None]] = {KEY: (SECRET, settings.get("token"))}
        self.expired: set[str] = set()
        super().__init__(**settings)

    def now(self) -> float:
        return time.time() + int(self.settings.get("skew", 0))

    def do_expire(self, key: str) -> None:
        self.expired.add(key)

    def do_issue(self, token_member: str = "SessionToken") -> str:
        """New keys, named temporary1, temporary2 and so on, as a credential process prints them."""
        key = f"temporary{len(self.keys)}"
        secret, token = self.keys[key] = f"secret-of-{key}", f"token+of/{key}="
        end = time.gmtime(self.now() + int(self.settings.get("lifetime", 3600)))
        keys = {"Version": 1, "AccessKeyId": key, "SecretAccessKey": secret, token_member: token}
        return json.dumps(keys | {"Expiration": time.strftime("%Y-%m-%dT%H:%M:%SZ", end)})

    def hand_out(self, request: Request) -> Reply | None:
        """Plays STS, a container's agent and the instance metadata service."""
        headers, route = request.headers, (request.method, request.path)
        if route == ("POST", "/"):
            form = dict(parse_qsl(request.body.decode()))
            assert form["Action"] == "AssumeRoleWithWebIdentity" and form["RoleSessionName"]
            if form["WebIdentityToken"] != "web+identity" or not form["RoleArn"].startswith("arn:"):
                error = f"<Code>InvalidIdentityToken</Code><Message>{request.body.hex()}</Message>"
                return Reply(400, f"<ErrorResponse><Error>{error}</Error></ErrorResponse>")
            body = "".join(f"<{k}>{v}</{k}>" for k, v in json.loads(self.do_issue()).items())
            for name in "Credentials", form["Action"] + "Result", form["Action"] + "Response":
                body = f"<{name}>{body}</{name}>"
            return Reply(200, body)
        if route == ("GET", "/container"):
            is_known = headers.get("authorization") == "agent-token"
            return Reply(200, self.do_issue("Token")) if is_known else Reply(401)
        if route == ("PUT", "/latest/api/token"):
            has_lifetime = "x-aws-ec2-metadata-token-ttl-seconds" in headers
            return Reply(200, "instance-token") if has_lifetime else Reply(400)
        if request.path in (ROLES, ROLES + "trainer"):
            if headers.get("x-aws-ec2-metadata-token") != "instance-token":
                return Reply(401)
            return Reply(200, "trainer" if request.path == ROLES else self.do_issue("Token"))
        return None

    def check_region(self, region: str) -> None:
        ours = self.settings.get("region", "us-east-1")
        if region != ours and "redirects" in self.settings:
            elsewhere = self.settings["redirects"]
            raise Refusal(301, "PermanentRedirect", x_amz_bucket_region=ours, location=elsewhere)
        if region != ours:
            raise Refusal(400, "AuthorizationHeaderMalformed", f"<Region>{ours}</Region>")

    def authenticate(self, request: Request) -> None:
        headers = request.headers
        if "authorization" not in headers:
            is_read = request.method in ("GET", "HEAD")
            return require(is_read and self.settings.get("public"), 403, "AccessDenied")
        parsed = AUTHORIZATION.fullmatch(headers["authorization"])
        if not parsed or not {"x-amz-content-sha256", "x-amz-date"} <= headers.keys():
            raise Refusal(400, "InvalidRequest")
        key, scope, region, names, given = parsed.groups()
        self.check_region(region)
        require(key in self.keys, 403, "InvalidAccessKeyId")
        require(key not in self.expired, 400, "ExpiredToken")
        secret, token = self.keys[key]
        require(headers.get("x-amz-security-token") == token, 400, "InvalidToken")
        signed_at = datetime.fromisoformat(headers["x-amz-date"]).timestamp()
        require(abs(signed_at - self.now()) < 900, 403, "RequestTimeTooSkewed")
        needed = {name for name in headers if name.startswith("x-amz-")} | {"host"}
        require(needed <= set(names.split(";")), 403, "AccessDenied")
        expected = signature(request, names.split(";"), scope, secret)
        require(given == expected, 403, "SignatureDoesNotMatch")
        payloads = "UNSIGNED-PAYLOAD", hashlib.sha256(request.body).hexdigest()
        require(headers["x-amz-content-sha256"] in payloads, 400, "XAmzContentSHA256Mismatch")
