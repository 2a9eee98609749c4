"""The other side of MPP_ENDPOINT. It follows the draft, and shares no code with ares."""

import base64
import hmac
import json
import secrets
import threading
from dataclasses import dataclass, field
from typing import Any

from servers import Reply, Request

KEY = "mpp-k3y-7391"
PROBLEMS = "https://paymentauth.org/problems/"


def encoded(value: Any) -> str:
    text = json.dumps(value, sort_keys=True, separators=(",", ":"))
    return base64.urlsafe_b64encode(text.encode()).decode().rstrip("=")


def decoded(text: str) -> Any:
    return json.loads(base64.urlsafe_b64decode(text + "=" * (-len(text) % 4)))


def receipt(reference: str, status: str = "success") -> Reply:
    fields = {"status": status, "method": "voucher", "timestamp": "2026-01-01T00:00:00Z"}
    return Reply(headers={"payment-receipt": encoded(fields | {"reference": reference})})


@dataclass
class Payee:
    payer: str = "ares-agent"
    # What it puts in its challenges, and in the charge that they ask for.
    challenge: dict[str, str] = field(default_factory=dict)
    charge: dict[str, str] = field(default_factory=dict)
    # The bodies that were paid for, by their Idempotency-Key.
    paid: dict[str, Any] = field(default_factory=dict)
    issued: dict[str, dict[str, str]] = field(default_factory=dict)
    lock: threading.Lock = field(default_factory=threading.Lock)

    def __call__(self, request: Request) -> Reply:
        key = request.headers["idempotency-key"]
        proof = request.headers.get(self.challenge.get("header", "authorization").lower())
        with self.lock:
            if key not in self.paid:
                if not proof:
                    return self.ask(request, "payment-required")
                if not self.is_valid(proof, request):
                    return self.ask(request, "verification-failed")
                self.paid[key] = request.json()
            return receipt(f"payment-{list(self.paid).index(key) + 1}")

    def amounts(self) -> list[int]:
        return [int(body["amount"]) for body in self.paid.values()]

    def ask(self, request: Request, problem: str) -> Reply:
        charge = {"amount": request.json()["amount"], "currency": "credits"} | self.charge
        challenge = {
            "id": secrets.token_urlsafe(),
            "realm": "payee",
            "method": "voucher",
            "intent": "charge",
            "request": encoded(charge),
            "expires": "2999-01-01T00:00:00Z",
        } | self.challenge
        self.issued[challenge["id"]] = challenge
        header = ", ".join(f'{name}="{value}"' for name, value in challenge.items())
        body = json.dumps({"type": PROBLEMS + problem, "status": 402})
        return Reply(body, 402, {"www-authenticate": f"Payment {header}"})

    def is_valid(self, proof: str, request: Request) -> bool:
        credential = decoded(proof.removeprefix("Payment "))
        echo = credential["challenge"]
        signed = f"{self.payer}|{echo['id']}|{echo['request']}"
        signature = hmac.new(KEY.encode(), signed.encode(), "sha256").hexdigest()
        voucher = {"type": "voucher", "payer": self.payer, "signature": signature}
        return bool(
            self.issued.pop(echo["id"], None) == echo
            and decoded(echo["request"])["amount"] == request.json()["amount"]
            and (credential["source"], credential["payload"]) == (self.payer, voucher)
        )
