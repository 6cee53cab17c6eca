"""The signs and words that stand beside numbers, and which of them differ by a power of ten."""

import re
from functools import lru_cache

_SIGNS = "$¢£¥₦₩₪₫€₱₴₹₺₽฿"
_CODES = (
    "AED ARS AUD BRL CAD CHF CLP CNY COP CZK DKK EUR GBP HKD HUF IDR ILS INR JPY KRW MXN MYR NGN "
    "NOK NZD PHP PLN RMB RON RUB SAR SEK SGD THB TRY TWD UAH USD ZAR"
)
# What may stand before a number. Any other letters there make it a code, such as P001.
CURRENCY = rf"[A-Z]{{0,2}}[{_SIGNS}]|{_CODES.replace(' ', '|')}|(?:[Kk]r|Rs|Rp|Fr)\.?"

_SAME_CURRENCY = {"USD": "$", "US$": "$", "EUR": "€", "GBP": "£", "INR": "₹"}
_MAGNITUDES = {"": 0, "k": 3, "K": 3, "M": 6, "Mio": 6, "B": 9, "bn": 9}
_MONEY = re.compile(rf"({CURRENCY})?({'|'.join(_MAGNITUDES)}|m)({CURRENCY})?")
_SHARES = {"%": -2, "‰": -3}
_METRIC = {
    "g": {"mg": -3, "g": 0, "kg": 3},
    "m": {"mm": -3, "cm": -2, "m": 0, "km": 3},
    "l": {"ml": -3, "cl": -2, "dl": -1, "l": 0},
    "s": {"ms": -3, "s": 0},
    "byte": {"kb": 3, "mb": 6, "gb": 9, "tb": 12},
}
_METRIC_UNITS = {unit: (base, n) for base, own in _METRIC.items() for unit, n in own.items()}
# The signs and words whose meaning does not depend on a column's own units.
KNOWN = frozenset([*_SIGNS, *_CODES.split(), *_MAGNITUDES, *_SHARES, *_METRIC_UNITS]) - {""}


def power_between(unit: str, usual: str) -> int | None:
    """What a number in `unit` is multiplied by, as a power of ten, in a column of `usual` ones.

    Money and shares take their plain values: $2k is 2000, and 12% is 0.12, as in a spreadsheet.
    Measures stay in the usual unit. The result is None for a unit of something else.
    """
    if not unit:
        return 0
    (measure, power), (usual_measure, usual_power) = _meaning(unit), _meaning(usual)
    if is_currency(measure) and not usual_measure:
        return power
    if measure != usual_measure:
        return power if not measure and is_currency(usual_measure) else None
    return power - usual_power if measure in _METRIC else power


def is_currency(unit: str) -> bool:
    return bool(re.fullmatch(CURRENCY, unit))


def is_known(unit: str) -> bool:
    """Whether these letters are a unit even where no space sets them apart from the number."""
    return len(unit) > 1 and (unit.lower() in _METRIC_UNITS or is_currency(unit))


@lru_cache(maxsize=1024)
def _meaning(unit: str) -> tuple[str, int]:
    """What the unit measures, and its power of ten."""
    if unit != "m" and (money := _MONEY.fullmatch(unit)):
        sign = money[1] or money[3] or ""
        return _SAME_CURRENCY.get(sign, sign), _MAGNITUDES.get(money[2], 6)
    if unit in _SHARES:
        return "%", _SHARES[unit]
    word = unit.lower().removesuffix(".")
    word = word.removesuffix("s") if len(word) > 2 else word
    return _METRIC_UNITS.get(word, (word, 0))
