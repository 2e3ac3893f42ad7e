"""What delivery costs, and when it happens."""

from enum import Enum

FREE_SHIPPING_CENTS = 5000


class Zone(Enum):
    LOCAL = "local"
    NATIONAL = "national"
    ABROAD = "abroad"

    def base_cents(self) -> int:
        if self is Zone.LOCAL:
            return 300
        return 600 if self is Zone.NATIONAL else 1500


def shipping_cost(order_cents: int, grams: int, zone: Zone = Zone.NATIONAL) -> int:
    """Free at home from $50. Otherwise a base rate, and $2 for each started kilo after the first."""
    if grams <= 0:
        raise ValueError("a parcel weighs something")
    if order_cents >= FREE_SHIPPING_CENTS and zone is not Zone.ABROAD:
        return 0
    return zone.base_cents() + 200 * ((grams - 1) // 1000)


def days_until_pickup(weekday: int, pickup_days: list[int]) -> int:
    """How long a parcel waits for the courier. Monday is 0."""
    if any(not 0 <= day <= 6 for day in [weekday, *pickup_days]):
        raise ValueError("weekdays run from 0 to 6")
    days = 0
    while (weekday + days) % 7 not in pickup_days:
        days += 1
    return days
