"""Google's token server and an instance's metadata server, for gcs.py."""

import base64
import hashlib
import json
import re
import subprocess
import time
from urllib.parse import parse_qsl

from server import Reply, Request, Server

ACCOUNT = "checker@project.invalid"
USER = {"client_id": "an id", "client_secret": "hush+&=hush", "refresh_token": "1//hush-refresh"}
METADATA_PATH = "/computeMetadata/v1/instance/service-accounts/default/token"
SHA256_PREFIX = bytes.fromhex("3031300d060960864801650304020105000420")


def decode(text: str) -> bytes:
    if not re.fullmatch(r"[A-Za-z0-9_-]+", text):
        raise ValueError("not unpadded base64url")
    return base64.urlsafe_b64decode(text + "==")


def as_json(status: int, content: object) -> Reply:
    return Reply(status, json.dumps(content), {"content-type": "application/json"})


class Authority(Server):
    def __init__(self, **settings: str) -> None:
        self.tokens = {"hush-ready": True}  # and whether each may write
        self.issued = self.modulus = 0
        super().__init__(**settings)

    def do_account(self, path: str) -> None:
        run = subprocess.check_output
        key = run(["openssl", "genrsa", "1024"], text=True, stderr=subprocess.DEVNULL)
        modulus = run(["openssl", "rsa", "-noout", "-modulus"], input=key, text=True)
        self.modulus = int(modulus.split("=")[1], 16)
        fields = {"client_email": ACCOUNT, "private_key": key, "private_key_id": "k1"}
        self.write_credentials(path, "service_account", fields)

    def do_user(self, path: str) -> None:
        self.write_credentials(path, "authorized_user", USER | {"quota_project_id": "payer"})

    def do_revoke(self) -> None:
        self.tokens.clear()

    def write_credentials(self, path: str, kind: str, fields: dict[str, str]) -> None:
        with open(path, "w") as file:
            json.dump({"type": kind, "token_uri": f"{self.url}/token"} | fields, file)

    def issue(self, may_write: bool) -> Reply:
        self.issued += 1
        token = f"hush-token-{self.issued}"
        self.tokens[token] = may_write
        lifetime = int(self.settings.get("lifetime", 3599))
        return as_json(200, {"access_token": token, "expires_in": lifetime, "token_type": "Bearer"})

    def scopes_of(self, assertion: str) -> list[str]:
        header, claims, signature = assertion.split(".")
        digest = SHA256_PREFIX + hashlib.sha256(f"{header}.{claims}".encode()).digest()
        signed = pow(int.from_bytes(decode(signature), "big"), 65537, self.modulus)
        stated = json.loads(decode(claims))
        if (
            signed.to_bytes(128, "big")
            != b"\0\1".ljust(127 - len(digest), b"\xff") + b"\0" + digest
            or json.loads(decode(header)) != {"alg": "RS256", "typ": "JWT", "kid": "k1"}
            or (stated["iss"], stated["aud"]) != (ACCOUNT, "https://oauth2.googleapis.com/token")
            or not stated["iat"] <= time.time() < stated["exp"] <= stated["iat"] + 3600
        ):
            raise ValueError("Invalid JWT Signature.")
        return str(stated["scope"]).split()

    def grant(self, request: Request) -> Reply:
        if request.path == METADATA_PATH:
            is_direct = request.headers.get("metadata-flavor") == "Google"
            return self.issue(True) if is_direct and request.method == "GET" else Reply(403)
        kind = request.headers.get("content-type")
        if (request.method, kind) != ("POST", "application/x-www-form-urlencoded"):
            return as_json(400, {"error": "invalid_request"})
        form = dict(parse_qsl(request.body.decode()))
        try:
            if form["grant_type"] == "urn:ietf:params:oauth:grant-type:jwt-bearer":
                scopes = self.scopes_of(form["assertion"])
                return self.issue(any(not scope.endswith(".read_only") for scope in scopes))
            if form != USER | {"grant_type": "refresh_token"}:
                raise ValueError("Token has been expired or revoked.")
            return self.issue(True)
        except (KeyError, ValueError) as error:
            return as_json(400, {"error": "invalid_grant", "error_description": str(error)})

    def refusal(self, request: Request) -> tuple[int, str] | None:
        if "authorization" not in request.headers:
            access = self.settings.get("anonymous", "write")
            is_allowed = access == "write" or (access, request.method) == ("read", "GET")
            return None if is_allowed else (401, "Anonymous caller does not have access.")
        may_write = self.tokens.get(request.headers["authorization"].removeprefix("Bearer "))
        if may_write is None:
            return 401, "Invalid Credentials"
        return None if may_write or request.method == "GET" else (403, "Insufficient Permission")
