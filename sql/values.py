"""Decides what a column of text holds: numbers, dates, true and false, or plain text.

Metadata are stored as they came, so a year may be 1900, "1900" or "1900.0", and a missing one "NA". The
decision is made for a whole column at once, and gives SQL that turns the column's text into typed values.
"""

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import duckdb

from ..errors import InputError
from ..store.database import Database, literal

Precision = Literal["year", "month", "day"]

# How R, pandas, spreadsheets and databases write a missing value.
_MISSING = ("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "NaT", "NULL")
_ERROR_CELLS = ("#DIV/0!", "#VALUE!", "#NUM!", "#REF!")
# Among numbers or dates these stand for a missing value too. Among names they may be names.
_UNKNOWN = (
    *_MISSING,
    "nan",
    "null",
    "None",
    "none",
    "unknown",
    "Unknown",
    "n.d.",
    "-",
    "–",
    "?",
    ".",
    *_ERROR_CELLS,
)

_TIME = r"\d{1,2}:\d\d(?::\d\d)?(?: ?[AaPp][Mm])?"
_CLOCK = rf"T?{_TIME}(?:\.\d+)? ?(?:Z|UTC|GMT|[-+]\d\d:?\d\d)?"
_WEEKDAY = r"(?i)^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*"
_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
# 15/03/20, 15.03.20, and Excel's 15-Mar-20 and Mar-20.
_SHORT_YEAR = rf"(\d\d?[/-]\d\d?[/-]|\d\d?\.\d\d\.|(\d\d?[ /-])?{_MONTH}[ /-])\d\d( \d\d?:.*)?"
_TIME_FORMATS = ["%H:%M", "%H:%M:%S", "%I:%M%p", "%I:%M:%S%p"]
# These are matched once all that separates day, month and year has become one space.
_PLAIN_FORMATS = ["%Y %m %d", "%d %B %Y", "%d %b %Y", "%B %d %Y", "%b %d %Y"]
_PLAIN_FORMATS += ["%B %Y", "%b %Y", "%m %Y", "%Y %m", "%Y"]
_DAY_FIRST, _MONTH_FIRST = "%d %m %Y", "%m %d %Y"

_SURVEY = r"""
    SELECT name, count(*) FILTER (known) AS known, min(value) FILTER (known) AS example,
        bool_or(nested) AS nested,
        bool_and(lower(value) IN ('true', 'false')) FILTER (known) AS boolean,
        bool_and(regexp_full_match(value, '-?(0|[1-9]\d{{0,14}})(\.0+)?')) FILTER (known) AS whole,
        bool_and(regexp_full_match(value, '-?((0|[1-9]\d{{0,14}})(\.\d+)?|\.\d+)([eE][-+]?\d\d?)?'))
            FILTER (known) AS numeric,
        bool_and(regexp_full_match(value, '-?(0|[1-9]\d{{0,14}})(,\d+)?')) FILTER (known)
            AND bool_or(regexp_matches(value, '^-?0,|,(\d\d?|\d{{4,}})$')) AS decimal_comma,
        bool_or(regexp_full_match(value, '-?\d+[.,]\d*[1-9]0+'))
            AND count(DISTINCT length(regexp_extract(value, '[.,](.*)', 1))) FILTER (known) > 1 AS sections,
        bool_and(regexp_full_match(value, '\d{{4}}(-\d\d(-\d\d([T ]\d.*)?)?)?')) FILTER (known) AS iso,
        bool_and(length(value) < 50 AND regexp_matches(value, '(^|\D)\d{{4}}(\D|$)')) FILTER (known) AS dated,
        bool_and(regexp_full_match(value, '{short_year}')) FILTER (known) AS short_years,
        bool_and(regexp_full_match(value, '[A-Z]{{2,3}}')) FILTER (known) AS codes
    FROM (SELECT *, value NOT IN ({unknown}) AS known FROM (SELECT DISTINCT * FROM ({cells})))
    GROUP BY name ORDER BY name
"""
_TEXTS = "SELECT '' AS name, unnest($texts::JSON::VARCHAR[]) AS value, false AS nested"
_DATES = r"""
    SELECT count(*) = count(first) AS first_fits, count(*) = count(second) AS second_fits,
        min(value) FILTER (first <> second) AS unclear,
        bool_or(year(first) < 100) AS without_century,
        bool_or(coalesce(first, second) <> date_trunc('day', coalesce(first, second))) AS timed,
        min(len(regexp_extract_all(value, '\d+|\pL+'))) AS fewest_parts
    FROM (
        SELECT value, {first} AS first, {second} AS second
        FROM (SELECT DISTINCT value FROM ({cells}) WHERE name = {name} AND value NOT IN ({unknown}))
    )
"""


@dataclass(frozen=True)
class Reading:
    """How one column's text is read. `type` is DuckDB's name for what it holds.

    `precision` is the coarsest unit to which one of its dates is given. `doubt` is set for dates that can be
    read in two ways. They stay text, and must not be compared or grouped until the user gives their format.
    """

    type: str
    missing: tuple[str, ...] = _UNKNOWN
    date_formats: tuple[str, ...] = ()
    user_format: str | None = None
    precision: Precision = "day"
    doubt: str | None = None
    decimal_comma: bool = False

    def sql(self, text: str) -> str:
        """Return SQL for the typed value, given SQL for its text."""
        if self.type in ("DATE", "TIMESTAMP"):
            value = f"({_parsed_date(text, self.date_formats, self.user_format)})::{self.type}"
        elif self.type == "BIGINT":
            value = f"try_cast({text} AS DOUBLE)::BIGINT"
        elif self.decimal_comma:
            value = f"try_cast(replace({text}, ',', '.') AS DOUBLE)"
        elif self.type in ("DOUBLE", "BOOLEAN"):
            value = f"try_cast({text} AS {self.type})"
        else:
            value = text
        return f"CASE WHEN {text} NOT IN ({_listed(self.missing)}) THEN {value} END"

    def refuse_unclear_dates(self, column: str) -> None:
        if self.doubt:
            raise InputError(
                f"The dates in {column} are ambiguous: {self.doubt}. Say how they are written, as in "
                "--date-format %d/%m/%Y for 31/12/1999, %m/%d/%y for 12/31/99, or %d-%b-%y for 31-Dec-99."
            )


def read_columns(
    database: Database, cells: str, values: Mapping[str, Any] | None = None, date_format: str | None = None
) -> dict[str, Reading]:
    """Decide how to read each column.

    `cells` is a query with a row for each cell: its column's `name`, its `value` as text, and whether it is
    `nested`, as a list is. A `date_format` is used for every column whose values all fit it.
    """
    readings = {}
    survey = _SURVEY.format(cells=cells, unknown=_listed(_UNKNOWN), short_year=_SHORT_YEAR)
    for column in database.rows(survey, values):
        dates = _DateTrial(database, cells, values, column["name"])
        as_given = dates.in_format(date_format) if date_format and column["known"] else None
        reading = as_given or _reading(column, dates)
        if reading.doubt and date_format:
            reading = replace(reading, doubt=f"{reading.doubt}, and {date_format} does not fit them all")
        readings[column["name"]] = reading
    return readings


def typed_values(
    database: Database, texts: Sequence[str | None], column: str, date_format: str | None
) -> tuple[list[Any], Precision]:
    """Read the texts of one column as its values, with None for a missing one, and its dates' precision."""
    parameters = {"texts": json.dumps(texts)}
    reading = read_columns(database, _TEXTS, parameters, date_format)[""]
    reading.refuse_unclear_dates(column)
    rows = database.rows(f"SELECT {reading.sql('value')} AS typed FROM ({_TEXTS})", parameters)
    return [row["typed"] for row in rows], reading.precision


def stray_among(texts: Iterable[str]) -> str:
    """Return the value that looks least like the others, to show why a column has no numbers or dates."""
    shapes = {text: re.sub(r"\d+", "0", text) for text in sorted(texts)}
    counts = Counter(shapes.values())
    return min(shapes, key=lambda text: (shapes[text] == "0", counts[shapes[text]]))


def _reading(column: Mapping[str, Any], dates: "_DateTrial") -> Reading:
    if column["nested"]:
        return Reading("JSON", missing=("",))
    if column["boolean"]:
        return Reading("BOOLEAN")
    if column["whole"]:
        return Reading("BIGINT")
    # The sections 1.1 and 1.10 are no numbers, but the prices 1.10 and 2.25 are.
    if column["numeric"] and not column["sections"]:
        return Reading("DOUBLE")
    # 1,5 has a decimal comma. With only values such as 1,500 one cannot tell.
    if column["decimal_comma"] and not column["sections"]:
        return Reading("DOUBLE", decimal_comma=True)
    # Beside EU and US, NA is North America.
    text = Reading("VARCHAR", tuple(mark for mark in _MISSING if not (mark == "NA" and column["codes"])))
    if column["short_years"]:
        return replace(text, doubt=f"{column['example']!r} gives no century")
    if column["dated"] and not column["numeric"]:
        return dates.in_usual_spellings(iso=column["iso"]) or text
    return text


@dataclass(frozen=True)
class _DateTrial:
    """Tries ways to read one column as dates. A way holds only if it reads every value."""

    database: Database
    cells: str
    values: Mapping[str, Any] | None
    name: str

    def in_format(self, date_format: str) -> Reading | None:
        reading = Reading("TIMESTAMP", user_format=date_format)
        try:
            found = self._tried(reading, reading)
        except duckdb.InvalidInputException as error:
            raise InputError(f"--date-format {date_format!r}: {error}") from None
        # DuckDB's %Y takes the 20 of 15/03/20 for the year 20.
        if not found["first_fits"] or found["without_century"]:
            return None
        return replace(reading, type="TIMESTAMP" if found["timed"] else "DATE")

    def in_usual_spellings(self, *, iso: bool) -> Reading | None:
        day_first, month_first = (
            Reading("TIMESTAMP", date_formats=() if iso else (*_PLAIN_FORMATS, order))
            for order in (_DAY_FIRST, _MONTH_FIRST)
        )
        found = self._tried(day_first, month_first)
        if not (found["first_fits"] or found["second_fits"]):
            return None
        if found["first_fits"] and found["second_fits"] and found["unclear"]:
            return Reading("VARCHAR", doubt=f"{found['unclear']!r} may begin with the day or with the month")
        precisions: dict[int, Precision] = {1: "year", 2: "month"}
        return replace(
            day_first if found["first_fits"] else month_first,
            type="TIMESTAMP" if found["timed"] else "DATE",
            precision=precisions.get(found["fewest_parts"], "day"),
        )

    def _tried(self, first: Reading, second: Reading) -> dict[str, Any]:
        query = _DATES.format(
            first=first.sql("value"),
            second=second.sql("value"),
            cells=self.cells,
            name=literal(self.name),
            unknown=_listed(_UNKNOWN),
        )
        return self.database.rows(query, self.values)[0]


def _parsed_date(text: str, formats: tuple[str, ...], user_format: str | None) -> str:
    """Return SQL for a timestamp. A time zone is ignored, so that a date stays the day that was written."""
    if user_format:
        return f"try_strptime({text}, {literal(user_format)})::TIMESTAMP"
    if not formats:  # ISO 8601, where a year or a month stands for its first day
        return f"try_cast({text} || substr('0000-01-01', length({text}) + 1) AS TIMESTAMP)"
    day = f"regexp_replace(regexp_replace({text}, '{_CLOCK}', ' '), '{_WEEKDAY}', '')"
    day = rf"regexp_replace({day}, '(\d)(?:st|nd|rd|th)\b(?: of\b)?', '\1')"
    day = rf"regexp_replace({day}, '(?i)\bsept\b', 'Sep')"
    day = rf"trim(regexp_replace({day}, '[-/.,\s]+', ' ', 'g'))"
    time = f"replace(regexp_extract({text}, '{_TIME}'), ' ', '')"
    time = f"coalesce(try_strptime({time}, [{_listed(tuple(_TIME_FORMATS))}])::TIME, TIME '00:00')"
    return f"try_strptime({day}, [{_listed(formats)}])::DATE + {time}"


def _listed(texts: tuple[str, ...]) -> str:
    return ", ".join(map(literal, texts))
