"""Random conditions, spelled in random ways, pick the rows that plain Python picks."""

import operator
import random

import numpy as np
import pandas as pd

from sumprod import SumprodError
from sumprod.cli.meaning import event
from sumprod.estimators.coding import Coding
from sumprod.table.schema import Column, Schema

# Each column's values, in their order if they have one.
NAMES = ("OR", "in", "a, b", "O'Brien", 'say "no"', "this and that", "<5", "é `x`", "1", "not so")
VALUES = {
    Column("home town", "category", NAMES): NAMES,
    Column("x > 1 (m)", "real", decimal=","): (-1.5e3, -0.25, 0, 1e-7, 1.234, 1234),
    Column("between", "integer"): (-2, 0, 1, 7, 1000),
    Column("dose", "category", (0.5, 1.125, 1125), decimal=","): (0.5, 1.125, 1125),
    Column("it's", "ordinal", ("low", "is", "high")): ("low", "is", "high"),
    Column(0, "datetime"): ("1969-12-31", "2024-01-01", "2024-01-01 09:30:00", "2024-02-29"),
}
CODING = Coding(Schema(tuple(VALUES)))
SIGNS = {
    operator.eq: ["=", "=="],
    operator.ne: ["!=", "<>", "≠"],
    operator.lt: ["<"],
    operator.le: ["<=", "≤"],
    operator.gt: [">"],
    operator.ge: [">=", "≥"],
}
JUNK = [*"()'\"`,=<>!\\\n\x1b\udcff ", " and ", " or ", " not ", " is missing", "1e999", "NA", "-"]


def spelled(value, rng):
    text, quote = str(value), rng.choice("'\"`")
    needs_quotes = set(text) & set('(),=<>"`') or " and " in text
    if needs_quotes or rng.random() < 0.3:
        return quote + text.replace(quote, 2 * quote) + quote
    return text


def random_clause(rng):
    """Return a column, a clause's text, and a test of a value's place in `VALUES`."""
    column, values = rng.choice(list(VALUES.items()))
    places = sorted(rng.choices(range(len(values)), k=2))
    name, low, high = (spelled(v, rng) for v in (column.name, *(values[at] for at in places)))
    is_ordered, is_negated, gap = values is not NAMES, rng.random() < 0.5, rng.choice(["", " \t"])
    no = rng.choice(["not ", "NOT "]) if is_negated else ""
    match rng.choice(["sign", "in", "between", "chain"] if is_ordered else ["sign", "in"]):
        case "sign":
            compare = rng.choice(list(SIGNS)[: None if is_ordered else 2])
            text = gap.join([name, rng.choice(SIGNS[compare]), low])
            return column, text, lambda at: compare(at, places[0])
        case "in":
            text = f"{name} {no}In{gap}({low}, {high})"
            return column, text, lambda at: (at in places) != is_negated
        case "between":
            text = f"{name} {no}between {low} AND {high}"
            return column, text, lambda at: (places[0] <= at <= places[1]) != is_negated
    text = rng.choice([f"{low} < {name} <= {high}", f"{high}>={name}>{low}"])
    return column, text, lambda at: places[0] < at <= places[1]


def test_parsed_conditions_hold_where_python_says_they_do():
    rng, rows = random.Random(0), range(len(NAMES))
    table = pd.DataFrame({c.name: [own[r % len(own)] for r in rows] for c, own in VALUES.items()})
    cells = CODING.cells(table)
    for _ in range(400):
        clauses = [random_clause(rng) for _ in range(rng.randint(1, 4))]
        source = " and ".join(text for _, text, _ in clauses)
        events = CODING.events(event(source, CODING))
        for position, (column, values) in enumerate(VALUES.items()):
            tests = [holds for own, _, holds in clauses if own is column]
            expected = [all(holds(row % len(values)) for holds in tests) for row in rows]
            low, high = events.get(position, np.array([[-np.inf, np.inf]])).T
            x = cells[:, [position]]
            assert ((low <= x) & (x <= high)).any(axis=1).tolist() == expected, source


def test_damaged_conditions_are_read_or_refused_in_one_line():
    rng, n_refused = random.Random(1), 0
    for _ in range(600):
        source = " and ".join(random_clause(rng)[1] for _ in range(2))
        at = rng.randrange(len(source))
        source = source[:at] + rng.choice(JUNK) + source[at + rng.randrange(3) :]
        try:
            CODING.events(event(source, CODING))
        except SumprodError as error:
            assert "\n" not in str(error), source
            n_refused += 1
    assert 400 < n_refused < 600
