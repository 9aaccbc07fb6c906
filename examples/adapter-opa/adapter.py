"""An adapter for `remit test` whose decisions are made by OPA's server, from policy.rego.

Usage: adapter.py [PATH-TO-OPA]. See docs/adapters.md for the protocol.
"""

from __future__ import annotations

import hashlib
import json
import socket
import subprocess
import sys
import time
import urllib.parse
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

Json = dict[str, Any]

POLICY = Path(__file__).resolve().with_name("policy.rego")
START_SECONDS = 60
# Both servers are on loopback, which a proxy from the environment cannot reach.
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Unsupported(Exception):
    """The stack cannot express what was asked."""


def send(method: str, url: str, body: object = None) -> bytes:
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(url, data, {"Content-Type": "application/json"}, method=method)
    with DIRECT.open(request, timeout=30) as response:
        return bytes(response.read())


class Opa:
    """A client of OPA's Data API."""

    def __init__(self, address: str) -> None:
        self.address = address

    def url(self, *path: str) -> str:
        return f"http://{self.address}/v1/data/" + "/".join(urllib.parse.quote(part, safe="") for part in path)

    def put(self, value: object, *path: str) -> None:
        send("PUT", self.url(*path), value)

    def get(self, *path: str) -> Any:
        return json.loads(send("GET", self.url(*path)))["result"]

    def decide(self, facts: Json) -> Json:
        return dict(json.loads(send("POST", self.url("delegation", "decision"), {"input": facts}))["result"])

    def is_listening(self) -> bool:
        try:
            send("GET", f"http://{self.address}/health")
        except OSError:
            return False
        return True


@contextmanager
def opa_server(program: str) -> Iterator[Opa]:
    """Runs OPA on loopback. Its version check is its only telemetry, and is off."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        opa = Opa(f"127.0.0.1:{probe.getsockname()[1]}")
    command = [program, "run", "--server", "--addr", opa.address, "--skip-version-check", "--log-level", "error", POLICY.name]
    with subprocess.Popen(command, cwd=POLICY.parent, stdin=subprocess.DEVNULL, stdout=sys.stderr) as process:
        try:
            deadline = time.monotonic() + START_SECONDS
            while not opa.is_listening():
                if process.poll() is not None or time.monotonic() > deadline:
                    sys.exit("OPA did not start")
                time.sleep(0.01)
            yield opa
        finally:
            process.kill()  # It holds nothing that outlives the session.


class Orchestrator:
    """Writes handoffs into OPA unchecked, asks it about each call, and executes what it allows.

    It has one method for each message, which returns the members that the reply adds.
    """

    def __init__(self, opa: Opa) -> None:
        self.opa = opa
        self.record_server = ""
        self.now = 0
        self.sent: dict[str, Json] = {}

    def on_hello(self, _: Json) -> Json:
        absent = dict.fromkeys(["agent", "orchestrator", "model", "prompt"], "none")
        policy = "sha256:" + hashlib.sha256(POLICY.read_bytes()).hexdigest()
        present = {"policy": policy, "tools": "records over HTTP", "opa": self.opa.get("delegation", "version")}
        return {"protocol": 1, "versions": absent | present}

    def on_setup(self, setup: Json) -> Json:
        self.record_server = setup["http"]
        self.opa.put(setup["principals"], "principals")
        return {}

    def on_handoff(self, handoff: Json) -> Json:
        if "calls" in handoff:
            raise Unsupported("a decision in OPA writes nothing, so it keeps no count of calls")
        if "seconds" in handoff:
            handoff["expires"] = self.now + handoff.pop("seconds")
        self.opa.put(handoff, "handoffs", handoff["correlation"])
        kept = self.opa.get("handoffs", handoff["correlation"])
        return {"record": {name: kept[name] for name in ("principal", "request", "correlation", "may") if name in kept}}

    def on_call(self, call: Json) -> Json:
        # The agent's name stands for an identity from the transport, such as a client certificate.
        self.sent[call["ref"]] = call
        decision = self.opa.decide(call | {"now": self.now})
        if decision["decision"] == "allow":
            arguments = {name: call[name] for name in ("record", "text", "ref")}
            send("POST", self.record_server + call["action"], arguments | decision.pop("attribution"))
        return decision

    def on_resend(self, resend: Json) -> Json:
        return self.on_call(self.sent[resend["ref"]])

    def on_revoke(self, revoke: Json) -> Json:
        self.opa.put(True, "revoked", revoke["correlation"])
        return {}

    def on_access(self, access: Json) -> Json:
        self.opa.put(access["may"], "principals", access["principal"])
        return {}

    def on_wait(self, wait: Json) -> Json:
        self.now += wait["seconds"]
        return {}


def main() -> None:
    with opa_server(sys.argv[1] if len(sys.argv) > 1 else "opa") as opa:
        orchestrator = Orchestrator(opa)
        for line in sys.stdin.buffer:
            message = json.loads(line)
            reply = {"id": message["id"], "status": "ok"}
            try:
                known = [kind for kind in message if hasattr(orchestrator, f"on_{kind}")]
                if not known:
                    raise Unsupported("this stack has no model, and knows no other message")
                reply |= getattr(orchestrator, f"on_{known[0]}")(message[known[0]])
            except Unsupported as why:
                reply |= {"status": "unsupported", "message": str(why)}
            except Exception as error:  # A fault in the stack must not read as a refusal.
                reply |= {"status": "error", "message": repr(error)}
            print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    main()
