"""Paying sellers what they have earned."""

from __future__ import annotations

from payments.gateway import Bank


class Payouts:
    def __init__(self, bank: Bank) -> None:
        self.bank = bank
        self.available = 0

    def earn(self, cents: int) -> None:
        if cents <= 0:
            raise ValueError("earnings must be positive")
        self.available += cents

    async def withdraw(self, cents: int) -> None:
        if not 0 < cents <= self.available:
            raise ValueError("not enough to withdraw")
        await self.bank.transfer(cents)
        self.available -= cents
