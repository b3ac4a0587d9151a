"""The page around the sections: no scripts, and nothing fetched from anywhere."""

import io
import threading
import warnings
from base64 import b64encode
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from sumprod.markup import Html, grid, joined, shortened, tag
from sumprod.plot.canvas import Axes, library

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = Html("""
body { font: 16px/1.5 system-ui, sans-serif; color: #1f2328; background: #fff; margin: 0 }
main { max-width: 66rem; margin: 0 auto; padding: 1.5rem 1rem 3rem; overflow-wrap: break-word }
h1 { margin: 0; font-size: 1.7rem; line-height: 1.25 }
h2 { margin: 2.5rem 0 .5rem; padding-top: 1rem; border-top: 1px solid #d8dee4; font-size: 1.3rem }
h3 { margin: 1.5rem 0 .25rem; font-size: 1.05rem }
p, li { max-width: 52rem }
a { color: #175a94 }
code { background: #f0f2f4; padding: 0 .25em; border-radius: 3px }
summary { cursor: pointer; color: #175a94; margin: .75rem 0 }
table { border-collapse: collapse; font-size: .9rem; margin: .5rem 0 }
th, td { padding: .3rem 1.25rem .3rem 0; vertical-align: top; border-bottom: 1px solid #e4e8ec }
td { max-width: 34rem }
th { border-bottom-color: #8d96a0 }
td ul { margin: 0; padding: 0; list-style: none }
figure { margin: .75rem 0 0; break-inside: avoid }
img { max-width: 100%; height: auto }
figcaption, .aside { color: #57606a; font-size: .875rem }
.wide { overflow-x: auto }
.findings { background: #f3f8fc; border-radius: 6px; padding: .75rem 1rem .75rem 2rem }
.findings li { margin: .3rem 0; max-width: none }
.panels { display: grid; gap: .25rem 1rem }
.panels { grid-template-columns: repeat(auto-fill, minmax(19rem, 1fr)) }
.panels img { width: 100% }
""")
# Text stays text, so the browser's fonts cover every script. The salt makes pages repeatable.
_DRAWING = {"svg.fonttype": "none", "svg.hashsalt": "sumprod", "font.size": 10}
_SETTINGS_IN_USE = threading.Lock()  # Matplotlib's settings are global.
PANEL = (4.2, 3.2)


class Section(NamedTuple):
    title: str
    finding: Html  # one or two sentences, for the top of the page
    body: Sequence[Html]


def p(*content: object) -> Html:
    return tag("p", *content)


def aside(*content: object) -> Html:
    return tag("p", *content, class_="aside")


def table(header: Sequence[object], rows: Sequence[Sequence[object]]) -> Html:
    return tag("div", grid(header, rows), class_="wide")


def bullets(items: Sequence[object], **attributes: object) -> Html:
    return tag("ul", *(tag("li", item) for item in items), **attributes)


def folded(summary: str, *content: object) -> Html:
    return tag("details", tag("summary", summary), *content)


def named(names: Sequence[object], limit: int = 4) -> Html:
    """Return "a, b and c" in bold, or the first few and how many more."""
    items: list[object] = [tag("b", shortened(name, 60)) for name in names[:limit]]
    if len(names) > limit:
        items.append(f"{len(names) - limit:,} more")
    parts = [part for item in items for part in (", ", item)][1:]
    if len(items) > 1:
        parts[-2] = " and "
    return joined(parts)


def picture(
    draw: Callable[[Axes], Any], size: tuple[float, float], alt: str, caption: object = ""
) -> Html:
    """Return a drawing as an image, in which a browser runs and fetches nothing."""
    svg = io.BytesIO()
    with _SETTINGS_IN_USE, library("style").context(["default", _DRAWING]):
        figure = library("figure").Figure(size, layout="constrained")
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", r"Glyph \d+|Matplotlib currently does not support")
            draw(figure.subplots())
            figure.savefig(svg, format="svg", dpi=130, metadata={"Date": None})
    source = "data:image/svg+xml;base64," + b64encode(b" ".join(svg.getvalue().split())).decode()
    image = tag("img", src=source, alt=shortened(alt, 200), width=int(96 * size[0]))
    return tag("figure", image, tag("figcaption", caption) if caption else "")


def panels(pictures: Sequence[Html]) -> Html:
    return tag("div", *pictures, class_="panels")


def page(title: str, facts: str, sections: Sequence[Section], notes: Sequence[str]) -> str:
    findings, bodies = [], []
    for number, (heading, finding, body) in enumerate(sections, 1):
        findings.append(joined([tag("a", heading, href=f"#part-{number}"), ": ", finding]))
        bodies.append(tag("section", tag("h2", heading), p(finding), *body, id=f"part-{number}"))
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", **{"http-equiv": "Content-Security-Policy", "content": _POLICY}),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", title),
        tag("style", _STYLE),
    )
    top = tag("h1", title), aside(facts), bullets(findings, class_="findings"), *map(aside, notes)
    return "<!DOCTYPE html>\n" + tag(
        "html", head, tag("body", tag("main", *top, *bodies)), lang="en"
    )
