from decimal import ROUND_HALF_UP, Decimal

from django import template

from gpuplatform.core.money import dollars

register = template.Library()


@register.filter
def roughly(amount: Decimal | None) -> str:
    """A forecast is not good to the cent, and its cents would change with every look."""
    if amount is None or abs(amount) < 100:
        return dollars(amount)
    return dollars(amount.quantize(Decimal(1), ROUND_HALF_UP)).removesuffix(".00")
