"""What people write beside a number: a currency, a percent sign, a magnitude or a unit."""

import re

# A sign stands for the currency that is most often meant by it.
_SIGNS = {"$": "usd", "us$": "usd", "€": "eur", "£": "gbp", "¥": "jpy", "₹": "inr", "rs": "inr", "r$": "brl"}
_CODES = "usd eur gbp jpy inr brl cny chf cad aud nzd sek nok dkk pln czk huf rub krw mxn zar sgd hkd aed try"
_CURRENCIES = {*_CODES.split(), *"₩₽₺₪₫₦₱"}
# Others count as units where a space sets them off, or the column has many different numbers.
_COMMON = re.compile(
    r"%|°[cf]?|[kmcµn]?m[²³23]?|[kmµ]?g|lb|oz|ft|in|mi|[mdc]l|cc|[kmgt]b|[kmg]?(hz|wh?)|m?ah|b?hp|rpm|mp[hg]"
    r"|km/h|kph|kcal|psi|bar|sqft|ms|sec|min|h|hr|hour|day|week|month|yr|year|[kmb]n|MPa|k?pa|MWh?"
)
MAGNITUDES = {"k": 3, "m": 6, "mn": 6, "million": 6, "b": 9, "bn": 9, "billion": 9, "lakh": 5, "crore": 7}

_SIGN = r"(?:US|R)?\$|[€£¥₹₩₽₺₪₫₦₱]"
QUANTITY = re.compile(
    rf"(?P<open>[(+-]?)(?P<before>{_SIGN}|Rs\.?|[A-Z]{{3}}(?= ))? ?"
    r"(?P<number>[(+-]?[\d.,](?:[\d.,'\u2019 ]*[\d.,])?(?:[eE][+-]?\d+)?\)?-?)"
    rf"(?:(?P<gap> ?)(?P<after>{_SIGN}|%|°[CF]?|(?:[Ss]q\.? )?[^\W\d_][\w/]{{0,9}}(?:\.| old)?))?"
    rf"(?: ?(?P<last>{_SIGN}|[A-Z]{{3}}))?"
    r"(?P<close>\)?)"
)


def unit_key(unit: str) -> str:
    """The form in which spellings of one unit are equal: `Kgs.` and `kg`, `€` and `EUR`."""
    if re.fullmatch(r"M(W|Wh|V|J|Pa)|G", unit):  # mega is not milli, and 4G is no weight
        return unit
    key = re.sub(r" old$|[. ]", "", unit.lower())
    return _SIGNS.get(key) or (key.removesuffix("s") if len(key) > 2 else key)


def is_currency(unit: str) -> bool:
    return unit_key(unit) in _CURRENCIES


def is_common_unit(unit: str) -> bool:
    return is_currency(unit) or bool(_COMMON.fullmatch(unit_key(unit)))
