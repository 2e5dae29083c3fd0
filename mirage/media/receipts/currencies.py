"""The signs and codes of currencies. A currency is its ISO code, or a sign such as "$" that several share."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from babel import Locale, numbers
from babel.core import get_global

# What tills print, beyond the signs that CLDR gives for English.
_LOCAL = {
    "USD": "US$ U$S", "CAD": "C$", "AUD": "AU$", "SGD": "S$", "CHF": "SFr", "MYR": "RM", "IDR": "Rp",
    "CNY": "RMB 人民币", "THB": "฿", "PLN": "zł", "CZK": "Kč", "RUB": "₽", "TRY": "₺", "UAH": "₴", "NGN": "₦",
    "$": "$", "¥": "¥", "kr": "kr", "Rs": "Rs",
}  # fmt: skip
# These are in the names of shops and streets too.
_WORDS = {
    "euro": "EUR", "euros": "EUR", "yen": "JPY", "円": "JPY", "yuan": "CNY", "元": "CNY", "원": "KRW", "baht": "THB",
    "rupiah": "IDR", "rupees": "Rs", "dollars": "$",
}  # fmt: skip
_SHORT = {"CHF": "Fr", "HUF": "Ft", "TRY": "TL", "RON": "lei", "KWD": "KD", "BHD": "BD", "JOD": "JD", "TND": "DT"}
_COMMON = "EUR JPY KRW GBP SEK NOK DKK HUF ZAR AED SAR HKD NZD MXN BRL INR VND TWD ILS"
_TOKEN = re.compile(r"(?<![A-Za-z])(?:U\$S|[A-Z]{1,2}\$)(?![a-z])|[A-Za-złč]+|人民币|[$£¥円元원฿\u20a0-\u20bf]")
_DECLARES = re.compile(r"(?:\(|\b(?:in|en|em|currency|w.hrung|devise|moneda|valuta)\W+)$", re.IGNORECASE)


class Mark(NamedTuple):
    currency: str
    start: int
    end: int
    is_plain: bool
    """Whether it can be nothing else. The BHD of "Sdn Bhd" is no dinar, and CAD may be a drawing."""
    is_a_word: bool = False


def marks_in(line: str) -> list[Mark]:
    plain, doubtful = _marks()
    marks = []
    for token in _TOKEN.finditer(line):
        if currency := plain.get(token[0].lower()):
            marks.append(Mark(currency, *token.span(), is_plain=True))
        elif token[0] == "R" and re.match(r" ?\d", line[token.end() :]):  # after an amount, it is a tax's code
            marks.append(Mark("ZAR", *token.span(), is_plain=False))
        elif currency := doubtful.get(token[0]) or _WORDS.get(token[0].lower()):
            is_declared = bool(_DECLARES.search(line[: token.start()]))
            marks.append(Mark(currency, *token.span(), is_declared, is_a_word=token[0] not in doubtful))
    return marks


def places(currency: str | None) -> int:
    """How many decimals it has."""
    return numbers.get_currency_precision(currency) if currency else 2


def narrowed(currency: str, named: Sequence[str], text: str) -> str:
    """A shared sign, as the currency of its family that the rest of the text names."""
    if len(own := set(named).intersection(_family(currency))) == 1:
        return own.pop()
    if currency == "¥" and re.search("[\u3040-\u30ff込]|領収|請求", text):
        return "JPY"
    return "CNY" if currency == "¥" and re.search("[计发额据款现]", text) else currency


def shared_out(currencies: Sequence[str | None], issuers: Sequence[str]) -> list[str | None]:
    """For receipts that are to be added or compared, where some name no currency, or only a shared sign.

    Such a receipt takes the currency of its issuer's others. Failing that, it takes the only one that it could have,
    if enough of the receipts name it: one from abroad says nothing of all those from home.
    """
    settled = list(currencies)
    for vague in sorted({one for one in currencies if one is None or _family(one)}, key=lambda one: one is None):
        pairs = zip(issuers, settled, strict=True)
        named = [(issuer, one) for issuer, one in pairs if one and (vague is None or one in _family(vague))]
        counts, own = Counter(one for _, one in named), {}
        for issuer, one in set(named):
            own[issuer] = vague if issuer in own or not issuer else one
        usual = vague
        if len(counts) == 1:
            [(only, count)], others = counts.items(), currencies.count(vague)
            is_likely = count >= others if vague is None else count > others or only == _family(vague)[0]
            usual = only if is_likely else vague
        settled = [
            own.get(issuer, usual) if one == vague else one for issuer, one in zip(issuers, settled, strict=True)
        ]
    return settled


@cache
def _family(sign: str) -> tuple[str, ...]:
    """The currencies that share it, with the one that it usually means first."""
    if sign == "$":
        names = Locale("en").currencies
        return ("USD", *(code for code in _in_use() if re.search("Dollar|Peso", names.get(code, ""))))
    families = {"¥": ("JPY", "CNY"), "kr": ("SEK", "NOK", "DKK", "ISK"), "Rs": ("INR", "PKR", "LKR", "NPR")}
    return families.get(sign, ())


@cache
def _in_use() -> set[str]:
    territories = get_global("territory_currencies")
    return {code for one in territories for code in numbers.get_territory_currencies(one)} - {"ALL"}  # "TOTAL ALL"


@cache
def _marks() -> tuple[dict[str, str], dict[str, str]]:
    """Those that are plain, in lower case; and those that count only beside a total."""
    signs = {sign: code for code, sign in Locale("en").currency_symbols.items() if not sign.isalpha()}
    signs |= {sign: code for code, own in _LOCAL.items() for sign in own.split()}
    signs |= {code: code for code in [*_LOCAL, *_COMMON.split()] if code not in ("CAD", "TRY", "RUB")}
    doubtful = {code: code for code in _in_use()} | {sign: code for code, sign in _SHORT.items()}
    return {sign.lower(): code for sign, code in signs.items()}, doubtful
