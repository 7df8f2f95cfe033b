"""What a spreadsheet shows for a number, date or time under a format code, in English (ECMA-376, 18.8.31)."""

import operator
import re
from datetime import date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction
from functools import cache

Moment = datetime | date | time | timedelta
_TOKEN = re.compile(r'"[^"]*"|\\.|[_*].|\[[^\]]*\]|general|am/pm|a/p|e[+-]|y+|m+|d+|h+|s+|.', re.IGNORECASE | re.DOTALL)
_CONDITION = re.compile(r"\[(<=|>=|<>|<|>|=)(-?[\d.]+)\]")
_COMPARE = {"<=": operator.le, ">=": operator.ge, "<>": operator.ne, "<": operator.lt, ">": operator.gt}
_ELAPSED = re.compile(r"\[(h+|m+|s+)\]")
_SECONDS = {"h": 3600, "m": 60, "s": 1}
_LOCALE = re.compile(r"\[\$-([\w-]+)\]")
_ENGLISH = re.compile(r"[0-9a-f]*09|en\b.*|f800|f400|x-sys\w+", re.IGNORECASE)
_DIGITS = ("0", "#", "?")
_MONTHS = ("January February March April May June July August September October November December").split()  # noqa: SIM905
_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_DAY_ZERO = datetime(1899, 12, 30)
_BY_READERS_LOCALE = {"mm-dd-yy": "yyyy-mm-dd", "m/d/yy h:mm": "yyyy-mm-dd h:mm"}
"""Excel shows its two standard date formats as each computer's region has them."""


class UnknownFormatError(ValueError):
    """A code whose display is not known."""


def general(number: float) -> str:
    """Show a number in the format General.

    A sheet keeps 15 digits. Whole numbers stay whole, though a narrow column would abbreviate them.
    """
    return str(int(number)) if float(number).is_integer() else f"{number:.15g}"


@cache
def _sections(code: str) -> list[list[str]]:
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(code):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    return sections


def _literal(token: str) -> str:
    if token[0] in '"\\':
        return token[1:].removesuffix('"') if token[0] == '"' else token[1:]
    if token.startswith("[$"):  # A currency and its locale.
        return token[2:-1].partition("-")[0]
    if token[0] in "[_*" and len(token) > 1 and not token.lower().startswith(("[dbnum", "[natnum")):
        return ""  # A colour, a condition or padding.
    if token.isascii() and (token[0].isalpha() or len(token) > 1):
        raise UnknownFormatError
    return token


def shown_number(number: float, code: str) -> str:
    tokens, has_sign = _section_for(number, _sections(code)[:3])
    value = abs(Decimal(general(number))) * 100 ** tokens.count("%")
    if not tokens:  # It is hidden, and still there.
        return general(number)
    if any(token.lower() in ("general", "@") for token in tokens):
        shown = "".join(general(abs(number)) if t.lower() in ("general", "@") else _literal(t) for t in tokens)
    elif "/" in tokens and "?" in tokens:
        shown = _fraction(value, "".join(token for token in tokens if token[0] not in "[_*").replace("\\", ""))
    elif exponent := next((token for token in tokens if token.lower() in ("e+", "e-")), None):
        shown = _scientific(value, tokens, exponent)
    else:
        shown = _decimal(value, tokens)
    is_negative = number < 0 and not has_sign and re.search("[1-9]", shown)
    sign = "-" if is_negative else ""
    return sign + shown.strip()


def _section_for(number: float, sections: list[list[str]]) -> tuple[list[str], bool]:
    """Choose a format's section, and tell whether it shows a negative number's sign in its own way."""
    if any(_CONDITION.fullmatch(token) for section in sections for token in section):
        for section in sections:
            test = next(filter(None, map(_CONDITION.fullmatch, section)), None)
            if test is None or _COMPARE.get(test[1], operator.eq)(number, float(test[2])):
                return section, "-" in section or "\\-" in section or "(" in section
        raise UnknownFormatError
    sections = [section for section in sections if "@" not in section] or sections
    if number < 0 and len(sections) > 1:
        return sections[1], True
    return sections[2 if number == 0 and len(sections) > 2 else 0], False


def _rounded(value: Decimal, places: int) -> Decimal:
    return value.quantize(Decimal(1).scaleb(-places), ROUND_HALF_UP, Context(prec=700))


def _decimal(value: Decimal, tokens: list[str]) -> str:
    digits = [place for place, token in enumerate(tokens) if token in _DIGITS]
    if not digits:
        return "".join(map(_literal, tokens))
    point = tokens.index(".") if "." in tokens else len(tokens)
    wholes, decimals = [place for place in digits if place < point], [place for place in digits if place > point]
    commas = [place for place, token in enumerate(tokens) if token == "," and place > digits[0]]
    groups = any(place < max(wholes, default=0) for place in commas)
    value /= 1000 ** sum(place > max(wholes, default=0) for place in commas)
    whole, _, fraction = f"{_rounded(value, len(decimals)):f}".partition(".")
    least = next((len(wholes) - rank for rank, place in enumerate(wholes) if tokens[place] == "0"), 0)
    whole = whole.lstrip("0").zfill(least)
    parts = ["" if place in commas or token in _DIGITS else _literal(token) for place, token in enumerate(tokens)]
    if groups or not wholes:
        parts[min(wholes or [point])] = re.sub(r"(?<=\d)(?=(\d{3})+$)", ",", whole) if groups else f"{whole}."
    else:
        for place in reversed(wholes):  # From the right, around literals such as a phone number's dashes.
            whole, parts[place] = ("", whole) if place == wholes[0] else (whole[:-1], whole[-1:])
    for rank, place in enumerate(decimals):
        parts[place] = fraction[rank] if tokens[place] == "0" or fraction[rank:].strip("0") else ""
    return "".join(parts)


def _scientific(value: Decimal, tokens: list[str], mark: str) -> str:
    mantissa, exponent = tokens[: tokens.index(mark)], tokens[tokens.index(mark) + 1 :]
    whole, _, fraction = "".join(token for token in mantissa if token in (*_DIGITS, ".")).partition(".")
    step = max(len(whole), 1)
    power = Context(len(fraction) + step, ROUND_HALF_UP).plus(value).adjusted() // step * step if value else 0
    sign = "-" if power < 0 else mark[1].strip("-")
    return f"{_decimal(value.scaleb(-power), mantissa)}{mark[0]}{sign}{_decimal(Decimal(abs(power)), exponent)}"


def _fraction(value: Decimal, code: str) -> str:
    if not (match := re.fullmatch(r"([#0]+ +)?[?#]+/(\?+|[1-9]\d*)", code.strip())):
        raise UnknownFormatError
    if match[2].isdigit():
        above, below = int(_rounded(value * int(match[2]), 0)), int(match[2])
    else:
        above, below = Fraction(value).limit_denominator(10 ** len(match[2]) - 1).as_integer_ratio()
    whole, above = divmod(above, below) if match[1] else (0, above)
    if not above:
        return str(whole)
    return f"{whole} {above}/{below}" if whole else f"{above}/{below}"


def shown_moment(value: Moment, code: str) -> str:
    if isinstance(value, timedelta):
        moment = _DAY_ZERO + abs(value)
    elif isinstance(value, time):
        moment = datetime.combine(_DAY_ZERO, value)
    else:
        moment = value if isinstance(value, datetime) else datetime.combine(value, time())
    if code.lower() in ("general", "@"):
        return str(value)
    tokens = _sections(_BY_READERS_LOCALE.get(code, code))[0]
    unit = 10 ** (6 - min(tokens.count("0"), 6))
    moment += timedelta(microseconds=(moment.microsecond + unit // 2) // unit * unit - moment.microsecond)
    names = [token.lower() for token in tokens]
    is_foreign = any((match := _LOCALE.fullmatch(name)) and not _ENGLISH.fullmatch(match[1]) for name in names)
    if is_foreign and any(name.startswith(("mmm", "ddd")) for name in names):
        raise UnknownFormatError
    fraction, parts = iter(f"{moment.microsecond:06}"), []
    for place, token in enumerate(tokens):
        field = next(fraction, "0") if token == "0" else _field(moment, names, place)
        parts.append(_literal(token) if field is None else field)
    sign = "-" if isinstance(value, timedelta) and value < timedelta() else ""
    return sign + "".join(parts).strip()


def _field(moment: datetime, names: list[str], place: int) -> str | None:
    name = names[place]
    if elapsed := _ELAPSED.fullmatch(name):
        return str(int((moment - _DAY_ZERO).total_seconds()) // _SECONDS[name[1]]).zfill(len(elapsed[1]))
    if name in ("am/pm", "a/p"):
        return name.upper().split("/")[moment.hour >= 12]
    if name[0] == "y":
        return str(moment.year)[0 if len(name) > 2 else -2 :]
    if name[0] in "md" and len(name) > 2:
        word = _MONTHS[moment.month - 1] if name[0] == "m" else _DAYS[moment.weekday()]
        return word[: {"mmm": 3, "ddd": 3, "mmmmm": 1}.get(name)]
    hour = (moment.hour - 1) % 12 + 1 if "am/pm" in names or "a/p" in names else moment.hour
    month_or_minute = moment.minute if _is_minute(names, place) else moment.month
    number = {"d": moment.day, "h": hour, "m": month_or_minute, "s": moment.second}.get(name[0])
    return None if number is None else str(number).zfill(min(len(name), 2))


def _is_minute(names: list[str], place: int) -> bool:
    """Tell whether an m means minutes, as it does after hours or before seconds."""
    before, after = (
        "".join(name.strip("[")[0] for name in side if name[0] in "ymdhs" or _ELAPSED.fullmatch(name))
        for side in (names[:place], names[place + 1 :])
    )
    return before.endswith("h") or after.startswith("s")
