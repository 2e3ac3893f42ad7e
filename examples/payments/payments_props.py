"""What must be true after every call, whatever came before it."""

from payments.checkout import Checkout
from payments.gateway import SandboxBank, SandboxGateway
from payments.payouts import Payouts
from payments.wallet import Wallet


def make_checkout() -> Checkout:
    return Checkout(SandboxGateway())


def make_payouts() -> Payouts:
    return Payouts(SandboxBank())


def invariant_credited_once(wallet: Wallet):
    assert wallet.balance + wallet.spent == sum(wallet.top_ups.values())


def invariant_charged_once(checkout: Checkout):
    orders = [order for order, _ in checkout.gateway.charges]
    assert len(orders) == len(set(orders))


def invariant_never_overdrawn(payouts: Payouts):
    assert payouts.available >= 0
