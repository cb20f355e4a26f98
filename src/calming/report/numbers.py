"""Numbers as the report prints them."""

from math import isinf, isnan
from numbers import Integral

_SUPERSCRIPT = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def number(value: float, digits: int = 3, plain: int = 6) -> str:
    """An integer in full, else `digits` significant digits, as in −0.0123 or 1.23×10⁻⁵.

    Up to `plain` digits before the point are written out.
    """
    if isinstance(value, Integral):
        return f"{value:,}".replace("-", "−")
    if isnan(value):
        return "–"
    if isinf(value):
        return "∞" if value > 0 else "−∞"
    mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
    if -3 <= int(exponent) < plain:
        text = f"{float(f'{mantissa}e{exponent}') + 0.0:,.15g}"
    else:
        text = f"{float(mantissa):.15g}×10{str(int(exponent)).translate(_SUPERSCRIPT)}"
    return text.replace("1×", "", text.lstrip("-").startswith("1×")).replace("-", "−")


def apart(left: float, right: float) -> tuple[str, str]:
    """Two numbers, with enough digits to tell them apart."""
    digits = next((d for d in range(3, 12) if number(left, d) != number(right, d)), 3)
    return number(left, digits + 1), number(right, digits + 1)


def interval(value: float, lower: float, upper: float) -> str:
    """An estimate, with its interval unless that is too narrow to show."""
    low, high = number(lower), number(upper)
    return number(value) if low == high else f"{number(value)} [{low}, {high}]"


def span(lower: float, upper: float) -> str:
    low, high = number(lower), number(upper)
    return low if low == high else f"{low} to {high}"


def exponent(value: float) -> str:
    return f"{round(value, 2) + 0.0:.2f}".replace("-", "−")


def percent(share: float, decimals: int = 1) -> str:
    return "–" if isnan(share) else f"{100 * share:.{decimals}f}%"


def count(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}" + "s" * (amount != 1)
