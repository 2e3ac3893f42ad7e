"""The card processor and the bank, and the sandboxes that stand for them in development."""

from __future__ import annotations

from typing import Protocol


class Gateway(Protocol):
    def charge(self, order: str, cents: int, key: str | None = None) -> str:
        """Charge a card and return the receipt. A `key` that was seen before charges nothing."""


class Bank(Protocol):
    async def transfer(self, cents: int) -> None:
        """Send money to the seller's account."""


class SandboxGateway(Gateway):
    def __init__(self) -> None:
        self.charges: list[tuple[str, int]] = []
        self._receipts: dict[str, str] = {}

    def charge(self, order: str, cents: int, key: str | None = None) -> str:
        if key is not None and key in self._receipts:
            return self._receipts[key]
        self.charges.append((order, cents))
        receipt = f"ch_{len(self.charges)}"
        if key is not None:
            self._receipts[key] = receipt
        return receipt


class SandboxBank(Bank):
    def __init__(self) -> None:
        self.sent = 0

    async def transfer(self, cents: int) -> None:
        self.sent += cents
