"""Prices, in whole cents."""

from typing import Optional

COUPONS = {"WELCOME": 10, "STAFF": 25}
BULK_QUANTITY = 12


def discount(cents: int, percent: int) -> int:
    """Take a percentage off, rounding in the customer's favour."""
    if cents < 0:
        raise ValueError("a price cannot be negative")
    if not 0 <= percent <= 100:
        raise ValueError("a discount lies between 0 and 100 percent")
    return cents * (100 - percent) // 100


def coupon_percent(code: Optional[str]) -> int:
    """What a coupon takes off. No coupon takes off nothing."""
    if code is None:
        return 0
    code = code.strip().upper()
    if code not in COUPONS:
        raise ValueError(f"unknown coupon {code!r}")
    return COUPONS[code]


def line_total(unit_cents: int, quantity: int) -> int:
    """The price of several of one product. A dozen or more are 5% cheaper."""
    if quantity < 1:
        raise ValueError("order at least one")
    return discount(unit_cents * quantity, 5 if quantity >= BULK_QUANTITY else 0)


def format_price(cents: int) -> str:
    sign = "-" if cents < 0 else ""
    dollars, rest = divmod(abs(cents), 100)
    return f"{sign}${dollars:,}.{rest:02d}"
