"""Parsing of dates, with an optional time of day, in the usual spellings."""

import datetime
import re
from collections.abc import Iterable

DATE_ORDERS = ("dmy", "mdy", "ymd")  # the values of the setting `date_order`
_EPOCH = datetime.datetime(1970, 1, 1)
_TIME_PATTERN = re.compile(r"[ t_,]+(\d{1,2}):(\d\d)(?::(\d\d))? ?([ap]m)?$")
_NUMERIC_DATE_PATTERN = re.compile(r"(\d{1,4})([-/._ ]) ?(\d{1,2})\2 ?(\d{1,4})\.?")
_YEAR_PATTERN = re.compile(r"(19|20)\d\d")
# The pattern and the separated form of yyyymm, mmyyyy, and three fields in any of DATE_ORDERS.
_SIX_DIGIT_LAYOUTS = (
    (r"((?:19|20)\d\d)(\d\d)", r"\1-\2"),
    (r"(\d\d)((?:19|20)\d\d)", r"\2-\1"),
    (r"(\d\d)(\d\d)(\d\d)", r"\1-\2-\3"),
)
# Formats of the words and numbers, joined by spaces, of a date whose order is unambiguous.
_UNAMBIGUOUS_FORMATS = ("%d %b %y", "%b %d %y", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%b %Y")


def parse_dates(cells: Iterable[str], date_order: str | None) -> dict[str, set[float]]:
    """Return the possible values, in days since 1970, of each of `cells` that is a date.

    `cells` are the case-folded text of one column. A date such as 03/04/2021 has one value if
    `date_order` is given, or if the other dates of the column allow only one order.
    """
    texts = {cell: cell for cell in cells}
    texts |= _separate_compact_dates(texts)
    readings = {cell: days for cell, text in texts.items() if (days := _parse_date(text))}
    valid_orders = [
        order for order in DATE_ORDERS if all(order in days for days in readings.values())
    ]
    if date_order in valid_orders or (date_order and not valid_orders):
        valid_orders = [date_order]
    return {
        cell: {days[order] for order in valid_orders if order in days} or set(days.values())
        for cell, days in readings.items()
    }


def _separate_compact_dates(cells: Iterable[str]) -> dict[str, str]:
    """Return each of `cells` that is a date of digits only, such as 15042021, with separators.

    A spreadsheet drops the leading zero. Six digits are a date only if all integers in `cells` are.
    """
    integers = {cell: match[1] for cell in cells if (match := re.fullmatch(r"(\d+)(\.0)?", cell))}
    if max(map(len, integers.values()), default=0) == 6 and min(map(len, integers.values())) >= 5:
        for pattern, template in _SIX_DIGIT_LAYOUTS:
            matches = {
                cell: re.fullmatch(pattern, text.zfill(6)) for cell, text in integers.items()
            }
            texts = {cell: match.expand(template) for cell, match in matches.items() if match}
            if len(texts) == len(integers) and all(map(_parse_date, texts.values())):
                return texts
    return {
        cell: match.expand(r"\1/\2/\3")
        for cell, text in integers.items()
        if (match := re.fullmatch(r"(\d\d?)(\d\d)((?:19|20)\d\d)", text))
    }


def _parse_date(cell: str) -> dict[str, float]:
    """Return `cell` in days since 1970, for each of DATE_ORDERS under which it is a date."""
    if _YEAR_PATTERN.match(cell) and (days := _parse_iso_date(cell)) is not None:
        return dict.fromkeys(DATE_ORDERS, days)
    day_fraction = 0.0
    if time_match := _TIME_PATTERN.search(cell):
        hours, minutes, seconds = map(int, time_match.groups("0")[:3])
        if time_match[4]:
            hours = hours % 12 + 12 * (time_match[4] == "pm")
        day_fraction = (hours * 3600 + minutes * 60 + seconds) / 86400
        cell = cell[: time_match.start()]
    without_ordinals = re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", cell)
    text = " ".join(re.findall(r"\d+|[^\W\d_]+", without_ordinals)).replace("sept ", "sep ")
    return {
        order: days + day_fraction
        for order, formats in _get_formats_by_order(cell).items()
        if (days := _parse_with_formats(text, formats)) is not None
    }


def _get_formats_by_order(cell: str) -> dict[str, list[str]]:
    """Return the strptime formats that `cell` may have, by date order."""
    match = _NUMERIC_DATE_PATTERN.fullmatch(cell)
    if _YEAR_PATTERN.match(cell) and (match or re.fullmatch(r"\d{4}[-/_]\d\d", cell)):
        return dict.fromkeys(DATE_ORDERS, ["%Y %m %d" if match else "%Y %m"])
    if not match:
        if not re.search(r"jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec", cell):
            return {}
        long_formats = [text.replace("%b", "%B") for text in _UNAMBIGUOUS_FORMATS]
        return dict.fromkeys(DATE_ORDERS, [*_UNAMBIGUOUS_FORMATS, *long_formats])
    formats = {"dmy": ["%d %m %Y", "%d %m %y"], "mdy": ["%m %d %Y", "%m %d %y"]}
    if match[2] in "-_":
        formats["ymd"] = ["%y %m %d"]
    return formats


def _parse_iso_date(cell: str) -> float | None:
    try:
        moment = datetime.datetime.fromisoformat(cell.upper())
    except ValueError:
        return None
    offset = moment.utcoffset() or datetime.timedelta()
    return (moment.replace(tzinfo=None) - offset - _EPOCH) / datetime.timedelta(days=1)


def _parse_with_formats(text: str, formats: list[str]) -> float | None:
    for date_format in formats:
        try:
            return (datetime.datetime.strptime(text, date_format) - _EPOCH).days
        except ValueError:
            continue
    return None
