"""A customer's prepaid balance."""

from __future__ import annotations


class Wallet:
    def __init__(self) -> None:
        self.balance = 0
        self.top_ups: dict[str, int] = {}
        self.spent = 0

    def on_payment_confirmed(self, payment: str, cents: int) -> None:
        """The processor's callback. It is delivered at least once."""
        if cents <= 0:
            raise ValueError("a payment must be positive")
        self.top_ups[payment] = cents
        self.balance += cents

    def spend(self, cents: int) -> None:
        if not 0 < cents <= self.balance:
            raise ValueError("not enough in the wallet")
        self.balance -= cents
        self.spent += cents
