"""How each database spells names and values, reads a column, and computes something once a row."""

import math
from decimal import Decimal
from typing import ClassVar

import numpy as np

from .._schema import Feature
from .._schema.numeric import as_reals

Stage = dict[str, str]  # expressions by name; they may use the table, `t`, or the names of earlier stages


def _listing(expressions: Stage) -> str:
    return ",\n".join(f"  {expression} AS {name}" for name, expression in expressions.items())


class Dialect:
    """Standard SQL, as far as it goes.

    Attributes
    ----------
    max_nesting : int
        How many CASEs may lie one inside another.
    max_stack, max_height : int
        The limits on a `Sum`, found on the real engine with its default settings.
    fence : str
        Keeps the planner from copying a stage's expressions to each of their uses.
    """

    title: ClassVar[str]
    max_nesting = 64
    max_stack = 9000
    max_height: ClassVar[int]
    fence = "OFFSET 0"

    def name(self, name: str) -> str:
        if not name or "\0" in name:
            raise ValueError(
                f"{name!r} cannot be a name in SQL. Give a name that is not empty and has no NUL."
            )
        return '"' + name.replace('"', '""') + '"'

    def folded(self, name: str) -> bytes:
        """Names with the same result are one name to the database."""
        return name.encode().lower()

    def text(self, text: str) -> str:
        raise NotImplementedError

    def real(self, value: float) -> str:
        """An expression for exactly this float64."""
        raise NotImplementedError

    def label(self, label: object) -> str:
        """One of `classes_`."""
        if isinstance(label, str):
            return self.text(label)
        if isinstance(label, np.datetime64):
            is_date = np.datetime_data(label.dtype)[0] in "YMWD"
            return self.moment(str(label.astype("M8[D]" if is_date else "M8[us]")).replace("T", " "), is_date)
        if isinstance(label, np.timedelta64):
            return self.duration(int(as_reals(np.array([label]))[0]))
        if isinstance(label, np.floating):
            return self.real(float(label))
        return self.flag(bool(label)) if isinstance(label, bool | np.bool_) else str(label)

    def flag(self, value: bool) -> str:
        return "TRUE" if value else "FALSE"

    def moment(self, text: str, is_date: bool) -> str:
        return f"{'DATE' if is_date else 'TIMESTAMP'} '{text}'"

    def duration(self, microseconds: int) -> str:
        seconds, rest = divmod(microseconds, 10**6)
        return f"(INTERVAL '1 second' * {seconds} + INTERVAL '{rest} microseconds')"

    def read(self, column: str, feature: Feature) -> str:
        """The column as text or a float64, with times in microseconds, and NULL where it is missing."""
        if feature.kind == "text":
            return f'CAST({column} AS TEXT) COLLATE "C"'
        if feature.kind == "boolean":
            return f"CAST({column} AS INTEGER)"
        if feature.kind == "number":
            return f"NULLIF(CAST({column} AS DOUBLE PRECISION), {self.real(math.nan)})"
        return self.microseconds(column, feature)

    def microseconds(self, column: str, feature: Feature) -> str:
        raise NotImplementedError

    def greatest(self, expressions: list[str]) -> str:
        return f"GREATEST({', '.join(expressions)})"

    def query(self, table: str, stages: list[Stage], outputs: Stage) -> str:
        """The table's columns and the outputs, with each stage computed once a row."""
        if stages:
            selects = [f"SELECT\n{_listing(stages[0])}"]
            selects += [f"SELECT *,\n{_listing(stage)}\nFROM s{i}" for i, stage in enumerate(stages[1:])]
            named = ", ".join(f"s{i} AS ({select}\n{self.fence})" for i, select in enumerate(selects))
            last = f"s{len(stages) - 1}"
            outputs = {name: f"(WITH {named}\nSELECT {value} FROM {last})" for name, value in outputs.items()}
        return f"SELECT t.*,\n{_listing(outputs)}\nFROM {table} AS t"


class SQLite(Dialect):
    title = "SQLite"
    # Up to version 3.45 its parser has just 100 symbols, some of which the rest of the query takes.
    max_nesting = 9
    max_stack = 59
    max_height = 900
    fence = "LIMIT -1 OFFSET 0"

    def text(self, text: str) -> str:
        return "'" + text.replace("'", "''").replace("\0", "' || char(0) || '") + "'"

    def real(self, value: float) -> str:
        """SQLite misreads the odd decimal by one bit, but it divides and scales exactly."""
        if math.isinf(value):
            return "9e999" if value > 0 else "-9e999"
        shortest = Decimal(repr(value))
        if abs(value) < 1e14 and len(shortest.as_tuple().digits) <= 15:
            places = -int(shortest.as_tuple().exponent)
            if shortest == Decimal(value):
                return f"{shortest:f}"
            if places <= 14:
                return f"({int(repr(value).partition('e')[0].replace('.', ''))} / 1{'0' * places}.0)"
        mantissa, exponent = math.frexp(value)
        whole, exponent = int(mantissa * 2**53), exponent - 53
        n_steps, rest = divmod(abs(exponent), 62)
        factors = [f"1.0 * {whole}", *[str(2**62)] * n_steps, str(2**rest)]
        return "(" + (" * " if exponent > 0 else " / ").join(factors) + ")"

    def flag(self, value: bool) -> str:
        return str(int(value))

    def moment(self, text: str, is_date: bool) -> str:
        return self.text(text.removesuffix(".000000"))

    def duration(self, microseconds: int) -> str:
        return str(microseconds)

    def read(self, column: str, feature: Feature) -> str:
        if feature.kind == "text":
            return f"CAST({column} AS TEXT) COLLATE BINARY"
        if feature.kind not in ("date", "datetime"):
            return f"CAST({column} AS REAL)"
        # SQLite's own functions round to the millisecond, so the fraction of a second is read apart.
        whole = f"strftime('%s', substr({column}, 1, 19) || ltrim(substr({column}, 20), '.0123456789'))"
        nanoseconds = f"CAST(round(CAST(substr({column}, 20) AS REAL) * 1000000000) AS INTEGER)"
        return (
            f"CASE WHEN substr({column}, 20, 1) = '.'"
            f" THEN {whole} * 1000000 + {nanoseconds} / 1000 + {nanoseconds} % 1000 / 1000.0"
            f" ELSE strftime('%s', {column}) * 1000000.0 END"
        )

    def greatest(self, expressions: list[str]) -> str:
        while len(expressions) > 1:  # a function takes at most 127 arguments
            groups = [expressions[start : start + 100] for start in range(0, len(expressions), 100)]
            expressions = [f"max({', '.join(group)})" if len(group) > 1 else group[0] for group in groups]
        return expressions[0]


class DuckDB(Dialect):
    title = "DuckDB"
    max_height = 600  # it allows 1,000, but counts each bracket too

    def text(self, text: str) -> str:
        return "'" + text.replace("'", "''").replace("\0", "' || chr(0) || '") + "'"

    def real(self, value: float) -> str:
        if not math.isfinite(value):
            return f"'{value}'::DOUBLE"
        return repr(value) if "e" in repr(value) else f"{value!r}e0"  # with no exponent it is a DECIMAL

    def microseconds(self, column: str, feature: Feature) -> str:
        if feature.kind == "duration":
            return f"CAST(epoch_us({column}) AS DOUBLE)"
        rest = f"((epoch_ns({column}) % 1000 + 1000) % 1000)"
        return (
            f"CASE WHEN typeof({column}) IN ('TIMESTAMP_NS', 'TIMESTAMPTZ_NS')"
            f" THEN (epoch_ns({column}) - {rest}) // 1000 + {rest} / 1e3"
            f" ELSE CAST(epoch_us({column}) AS DOUBLE) END"
        )

    def query(self, table: str, stages: list[Stage], outputs: Stage) -> str:
        """Nested, not correlated, subqueries: DuckDB would make a join of those and reorder the rows."""
        for stage in stages:
            table = f"(SELECT t.*,\n{_listing(stage)}\nFROM {table} AS t)"
        hidden = f" EXCLUDE ({', '.join(name for stage in stages for name in stage)})" if stages else ""
        return f"SELECT t.*{hidden},\n{_listing(outputs)}\nFROM {table} AS t"


class PostgreSQL(Dialect):
    title = "PostgreSQL"
    max_height = 3200

    def folded(self, name: str) -> bytes:
        return name.encode()[:63]

    def text(self, text: str) -> str:
        if "\0" in text:
            raise ValueError(f"PostgreSQL's text cannot hold the NUL in {text!r}. Remove it and fit again.")
        literal = "'" + text.replace("'", "''") + "'"
        # An E string means the same whatever standard_conforming_strings says.
        return "E" + literal.replace("\\", "\\\\") if "\\" in text else literal

    def real(self, value: float) -> str:
        return f"{value!r}::float8" if math.isfinite(value) else f"'{value}'::float8"

    def microseconds(self, column: str, feature: Feature) -> str:
        return f"CAST(EXTRACT(EPOCH FROM {column}) * 1000000 AS DOUBLE PRECISION)"


DIALECTS = {"sqlite": SQLite(), "duckdb": DuckDB(), "postgres": PostgreSQL()}
