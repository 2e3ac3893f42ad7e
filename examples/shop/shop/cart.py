"""A customer's cart, and checking it out."""

import asyncio
from dataclasses import dataclass
from typing import Optional

from .pricing import coupon_percent, discount, line_total


@dataclass(frozen=True)
class Item:
    sku: str
    unit_cents: int
    quantity: int = 1

    def __post_init__(self) -> None:
        if self.unit_cents < 0 or self.quantity < 1:
            raise ValueError("an item needs a price and a quantity")

    def total(self) -> int:
        return line_total(self.unit_cents, self.quantity)


class Cart:
    def __init__(self, items: Optional[list[Item]] = None) -> None:
        self.items = list(items or [])

    def add(self, item: Item) -> None:
        if any(held.sku == item.sku for held in self.items):
            raise ValueError(f"{item.sku} is in the cart already")
        self.items.append(item)

    def total(self, coupon: Optional[str] = None) -> int:
        subtotal = sum(item.total() for item in self.items)
        return discount(subtotal, coupon_percent(coupon))


async def out_of_stock(items: list[Item], stock: dict[str, int]) -> list[str]:
    """The products that the warehouse has too few of."""
    missing = []
    for item in items:
        await asyncio.sleep(0)  # A long order must not hold up other requests.
        if stock.get(item.sku, 0) < item.quantity:
            missing.append(item.sku)
    return missing
