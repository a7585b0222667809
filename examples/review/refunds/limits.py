"""How much a clerk may refund without asking."""

CLERK_LIMIT_CENTS = 5_000_000


def needs_approval(amount_cents: int) -> bool:
    return amount_cents > CLERK_LIMIT_CENTS
