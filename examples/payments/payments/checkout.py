"""Charging for orders."""

from __future__ import annotations

from payments.gateway import Gateway


class Checkout:
    def __init__(self, gateway: Gateway) -> None:
        self.gateway = gateway
        self.receipts: dict[str, str] = {}

    def pay(self, order: str, cents: int) -> str:
        """Charge for an order and return its receipt. It is safe to call again."""
        if cents <= 0:
            raise ValueError("a charge must be positive")
        if order not in self.receipts:
            self.receipts[order] = self.gateway.charge(order, cents)
        return self.receipts[order]

    def is_paid(self, order: str) -> bool:
        return order in self.receipts
