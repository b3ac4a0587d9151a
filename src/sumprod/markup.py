"""HTML in which all text is escaped, unless it is known to be HTML already."""

from collections.abc import Iterable, Sequence
from html import escape

_LONGEST_TEXT = 600


class Html(str):
    """Markup that this module made. Any string operation on it gives plain text again."""


def shortened(value: object, limit: int) -> str:
    """Return one printable line of at most `limit` characters."""
    text = str(value)
    if len(text) > limit:  # Names that begin alike often differ at their ends.
        text = f"{text[: limit - 1 - limit // 3]}…{text[-(limit // 3) :]}"
    return "".join(c if c.isprintable() else " " if c.isspace() else "\ufffd" for c in text)


def counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def joined(parts: Iterable[object]) -> Html:
    return Html(
        "".join(p if isinstance(p, Html) else escape(shortened(p, _LONGEST_TEXT)) for p in parts)
    )


def tag(name: str, /, *content: object, **attributes: object) -> Html:
    """Return an element. Write `class_` for the attribute `class`."""
    listed = "".join(f' {key.rstrip("_")}="{escape(str(own))}"' for key, own in attributes.items())
    is_void = name in ("br", "img", "meta")
    return Html(f"<{name}{listed}>" + ("" if is_void else f"{joined(content)}</{name}>"))


def grid(header: Sequence[object], rows: Iterable[Sequence[object]]) -> Html:
    """Return a table. Notebooks would align its cells to the right."""

    def line(kind: str, cells: Sequence[object]) -> Html:
        return tag("tr", *(tag(kind, cell, style="text-align:left") for cell in cells))

    body = tag("tbody", *(line("td", row) for row in rows))
    return tag("table", tag("thead", line("th", header)), body)


def for_notebook(*content: object) -> Html:
    """These classes keep MathJax from reading what stands between two dollar signs."""
    return tag("div", *content, class_="tex2jax_ignore mathjax_ignore")
