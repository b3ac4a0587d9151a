"""The grammar of conditions. Nothing here knows a model, and no text is ever evaluated.

conditions := clause ("and" clause)*
clause     := text ("=" | "!=" | "<" | "<=" | ">" | ">=") text
            | text ("<" | "<=") text ("<" | "<=") text, or the same with ">" and ">="
            | text ["not"] "in" "(" text ("," text)* ")"
            | text ["not"] "between" text "and" text
            | text "is" ["not"] "missing"
text       := one quoted string, or words up to the next sign or keyword
"""

import re
from typing import NamedTuple

from sumprod.errors import SumprodError

_COMPARISONS = ("=", "<", "<=", ">", ">=")
_MIRRORED = {"<": ">", ">": "<"}
_SYNONYMS = {"==": "=", "<>": "!=", "≠": "!=", "≤": "<=", "≥": ">="}
_AFTER_NAME = frozenset({"and", "or", "not", "in", "between", "is"})
_AFTER_VALUE = frozenset({"and", "or"})
# A quote opens a string only where a word would begin, so O'Brien is a word. Twice, it is itself.
_TOKEN = re.compile(
    r"""(?P<quoted>"(?:[^"]|"")*+"|'(?:[^']|'')*+'|`(?:[^`]|``)*+`)
      | (?P<unclosed>["'`])
      | (?P<sign>[<>!=]=|<>|[<>=≠≤≥(),])
      | (?P<word>(?:[^\s<>=≠≤≥(),!]|!(?!=))+)""",
    re.VERBOSE,
)
_INNER_COMMA = re.compile(r"(?<=[0-9]),[0-9]+")


class Clause(NamedTuple):
    column: str
    operator: str  # one of _COMPARISONS, "in", "between" or "missing"
    values: tuple[str, ...] = ()
    negated: bool = False


def parse(source: str) -> list[Clause]:
    """Return the clauses that must all hold."""
    parser = _Parser(source)
    clauses = parser.clauses()
    while parser.accept("and"):
        clauses += parser.clauses()
    if parser.accept("or"):
        raise SumprodError(
            f"{source!r:.80} has an 'or', which conditions do not take. For one column write "
            "'x in (a, b)' or 'x not between a and b'; put quotes around a level that has the word."
        )
    if not parser.at_end:
        raise parser.error("'and'")
    return clauses


def lone_text(source: str) -> str | None:
    """Return the name or value that is the whole of `source`, if it is only that."""
    parser = _Parser(source)
    text = parser.optional_text(_AFTER_NAME)
    return text if parser.at_end else None


class _Parser:
    def __init__(self, source: str) -> None:
        self._source, self._tokens, self._next = source, list(_TOKEN.finditer(source)), 0
        if any(token["unclosed"] for token in self._tokens):
            raise SumprodError(f"{source!r:.80} has a quote that is not closed. Close it.")

    @property
    def at_end(self) -> bool:
        return self._next == len(self._tokens)

    def _peek(self, kind: str) -> str:
        return "" if self.at_end else self._tokens[self._next][kind] or ""

    def accept(self, *wanted: str) -> str:
        """Pass and return the next sign or keyword, if it is one of these."""
        found = self._peek("sign") or self._peek("word").lower()
        found = _SYNONYMS.get(found, found)
        if found not in wanted:
            return ""
        self._next += 1
        return found

    def _expect(self, wanted: str) -> None:
        if not self.accept(wanted):
            raise self.error(repr(wanted))

    def error(self, expected: str) -> SumprodError:
        where = f"the end of {self._source!r:.80}"
        if not self.at_end:
            where = f"{self._source[self._tokens[self._next].start() :]!r:.40}"
            where += f" in {self._source!r:.80}"
        return SumprodError(
            f"Expected {expected} at {where}. Write conditions as in \"age > 30 and 'home town' = "
            'Rome", with quotes around text that has punctuation.'
        )

    def optional_text(self, keywords: frozenset[str]) -> str | None:
        if quoted := self._peek("quoted"):
            self._next += 1
            return quoted[1:-1].replace(2 * quoted[0], quoted[0])
        first = self._next
        # A first word is never a keyword: OR is a state, and IN a country.
        while (word := self._peek("word")) and (
            self._next == first or word.lower() not in keywords
        ):
            self._next += 1
        if self._next == first:
            return None
        return self._source[self._tokens[first].start() : self._tokens[self._next - 1].end()]

    def _text(self, what: str = "a value", keywords: frozenset[str] = _AFTER_VALUE) -> str:
        text = self.optional_text(keywords)
        if text is None:
            raise self.error(what)
        return text

    def clauses(self) -> list[Clause]:
        """Return the next clause, or the two of a chain such as 1 < x < 5."""
        first = self._clause()
        way = first.operator[0]
        if way not in _MIRRORED or not (sign := self.accept(way, f"{way}=")):
            return [first]
        (column,), mirrored = first.values, _MIRRORED[way] + first.operator[1:]
        return [Clause(column, mirrored, (first.column,)), Clause(column, sign, (self._text(),))]

    def _clause(self) -> Clause:
        column = self._text("a column", _AFTER_NAME)
        if sign := self.accept("!=", *_COMPARISONS):
            return Clause(column, sign.removeprefix("!"), (self._text(),), sign == "!=")
        if self.accept("is"):
            negated = bool(self.accept("not"))
            self._expect("missing")
            return Clause(column, "missing", (), negated)
        negated = bool(self.accept("not"))
        if self.accept("between"):
            low = self._text()
            self._expect("and")
            return Clause(column, "between", (low, self._text()), negated)
        if self.accept("in"):
            return Clause(column, "in", self._list(), negated)
        raise self.error("=, !=, <, <=, >, >=, 'in', 'between' or 'is missing'")

    def _list(self) -> tuple[str, ...]:
        self._expect("(")
        first = self._next
        values = [self._text(keywords=frozenset())]
        while self.accept(","):
            values.append(self._text(keywords=frozenset()))
        self._expect(")")
        self._refuse_commas_in_numbers(self._tokens[first : self._next])
        return tuple(values)

    def _refuse_commas_in_numbers(self, tokens: list[re.Match[str]]) -> None:
        """(1,2,3) is three numbers, but (1,000) and (1,5, 2,5) were hardly meant as two or four."""
        commas = [token.start() for token in tokens if token["sign"] == ","]
        inside = [found for at in commas if (found := _INNER_COMMA.match(self._source, at))]
        is_spaced = any(self._source[at + 1].isspace() for at in commas)
        if any(is_spaced or found[0] == ",000" for found in inside):
            raise SumprodError(
                f"{self._source!r:.80} has a comma between digits. Write numbers as 1234.5, with "
                "a space after each comma of the list."
            )
