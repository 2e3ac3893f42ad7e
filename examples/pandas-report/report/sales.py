"""Figures from a table of orders, one row for each."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

BULK_QUANTITY = 4


def _revenue(orders):
    return orders["price"] * orders["quantity"]


def paid_orders(orders: pd.DataFrame) -> pd.DataFrame:
    """The orders that count, with what each brought in."""
    paid = orders[orders["status"] == "paid"]
    return paid.assign(revenue=_revenue(paid), bulk=paid["quantity"] >= BULK_QUANTITY)


def revenue_by_region(orders: pd.DataFrame) -> pd.Series:
    """What each region brought in."""
    return orders.assign(revenue=_revenue(orders)).groupby("region")["revenue"].sum()


def units_by_month(orders):
    """How many units were sold in each month."""
    return orders.groupby(orders["ordered_at"].dt.to_period("M"))["quantity"].sum()


def latest_price(orders: pd.DataFrame) -> float:
    """The price in the most recent order."""
    return float(orders.sort_values("ordered_at", kind="stable")["price"].iloc[-1])


def customer_names(orders: pd.DataFrame) -> list[str]:
    """Each customer once, for the report's last page."""
    return sorted({name.strip().title() for name in orders["customer"]})


def large_orders(orders: pd.DataFrame) -> list:
    """The labels of the rows that brought in more than 20."""
    revenue = _revenue(orders)
    return [label for label in orders.index if revenue[label] > 20]


def shares(totals: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each total as a percentage of them all."""
    whole = totals.sum()
    if not 0 < whole < np.inf:
        raise ValueError("the totals must add up to something")
    return totals / whole * 100
