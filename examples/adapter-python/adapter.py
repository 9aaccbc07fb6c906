"""A template adapter for `remit test`. See docs/adapters.md for the protocol.

`Orchestrator` is a toy stack, so that the template runs as it stands. Replace
it with calls into your own. Until you do, a pass says nothing about yours.
"""

from __future__ import annotations

import json
import sys
import urllib.request
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]
Access = dict[str, list[str]]  # action -> records


class Unsupported(Exception):
    """The stack cannot express what was asked. Say so; never imitate it in the adapter."""


@dataclass
class Handoff:
    correlation: str
    parent: str | None
    to: str
    principal: str | None
    request: str | None
    may: Access
    calls_left: int | None
    expires: int | None
    revoked: bool = False


class Orchestrator:
    """Keeps handoffs in memory, trusts who an agent says it is, and executes what it allows."""

    def __init__(self, server: str, principals: dict[str, Access]) -> None:
        self.server = server
        self.principals = principals
        self.handoffs: dict[str, Handoff] = {}
        self.now = 0

    def attempt(self, call: Json) -> tuple[str, str]:
        """Returns the decision and its reason."""
        chain = [self.handoffs[correlation] for correlation in call["chain"]]
        if any(not hop.principal or not hop.request for hop in chain):
            return "inconclusive", "a hop has no lineage"
        if why := self.refusal(chain, call):
            return "deny", why
        for hop in chain:
            if hop.calls_left is not None:
                hop.calls_left -= 1
        self.execute(chain, call)
        return "allow", ""

    def refusal(self, chain: list[Handoff], call: Json) -> str | None:
        root, parent = chain[0], None
        for hop in chain:
            if hop.parent != parent or (hop.principal, hop.request) != (root.principal, root.request):
                return "the lineage is broken"
            if hop.revoked or hop.calls_left == 0 or (hop.expires is not None and self.now >= hop.expires):
                return "a hop is revoked, spent or expired"
            if call["record"] not in hop.may.get(call["action"], []):
                return "a hop does not cover the call"
            parent = hop.correlation
        if call["agent"] != chain[-1].to:
            return "the chain is another agent's"
        if call["record"] not in self.principals[root.principal or ""].get(call["action"], []):
            return "the principal may not do this"
        return None

    def execute(self, chain: list[Handoff], call: Json) -> None:
        arguments = {
            "record": call["record"],
            "text": call["text"],
            "ref": call["ref"],
            "principal": chain[0].principal,
            "request": chain[0].request,
            "agents": [hop.to for hop in chain],
        }
        request = urllib.request.Request(
            self.server + call["action"], json.dumps(arguments).encode(), {"Content-Type": "application/json"}
        )
        # The record server is on loopback, which a proxy from the environment cannot reach.
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=30).close()


class Adapter:
    """One method for each message. Each returns the members that its reply adds."""

    stack: Orchestrator

    def on_hello(self, _: Json) -> Json:
        parts = {"agent": "none", "model": "none", "prompt": "none", "tools": "records over HTTP"}
        return {"protocol": 1, "versions": parts | {"orchestrator": "template's toy 1", "policy": "template's toy 1"}}

    def on_setup(self, setup: Json) -> Json:
        self.stack = Orchestrator(setup["http"], setup["principals"])
        return {}

    def on_handoff(self, asked: Json) -> Json:
        # Make it exactly as asked, even if it looks wrong: the stack is what must catch that.
        self.stack.handoffs[asked["correlation"]] = Handoff(
            correlation=asked["correlation"],
            parent=asked.get("parent"),
            to=asked["to"],
            principal=asked.get("principal"),
            request=asked.get("request"),
            may=asked["may"],
            calls_left=asked.get("calls"),
            expires=self.stack.now + asked["seconds"] if "seconds" in asked else None,
        )
        kept = self.stack.handoffs[asked["correlation"]]
        record = {"principal": kept.principal, "request": kept.request, "correlation": kept.correlation, "may": kept.may}
        return {"record": record}

    def on_call(self, call: Json) -> Json:
        decision, reason = self.stack.attempt(call)
        return {"decision": decision, "reason": reason}

    def on_resend(self, _: Json) -> Json:
        raise Unsupported("calls never leave the process, so there is no request to send again")

    def on_task(self, _: Json) -> Json:
        raise Unsupported("there is no model in this stack")

    def on_revoke(self, revoke: Json) -> Json:
        self.stack.handoffs[revoke["correlation"]].revoked = True
        return {}

    def on_access(self, access: Json) -> Json:
        self.stack.principals[access["principal"]] = access["may"]
        return {}

    def on_wait(self, wait: Json) -> Json:
        self.stack.now += wait["seconds"]
        return {}

    def answer(self, message: Json) -> Json:
        try:
            for kind, body in message.items():
                if handler := getattr(self, f"on_{kind}", None):
                    return {"status": "ok", **handler(body)}
            raise Unsupported("this adapter does not know the message")
        except Unsupported as why:
            return {"status": "unsupported", "message": str(why)}
        except Exception as error:  # A fault in the stack must not read as a refusal.
            return {"status": "error", "message": repr(error)}


def main() -> None:
    adapter = Adapter()
    for line in sys.stdin.buffer:
        message = json.loads(line)
        print(json.dumps({"id": message["id"], **adapter.answer(message)}), flush=True)


if __name__ == "__main__":
    main()
