"""The command-line options that the benchmarks share."""

import argparse
import ast
import sys
from collections.abc import Collection
from pathlib import Path


def _setting(text: str) -> tuple[str, object]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, not {text!r}")
    try:
        return name, ast.literal_eval(value)
    except (ValueError, SyntaxError):
        return name, value


def data_parser(description: str | None) -> argparse.ArgumentParser:
    """Return a parser with the data folder and `--set`."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="the data folder")
    parser.add_argument(
        "--set",
        dest="settings",
        type=_setting,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="a parameter of the model; may be repeated",
    )
    return parser


def add_sets(
    parser: argparse.ArgumentParser, known: Collection[str], default: Collection[str] = ()
) -> None:
    """Add `--sets`, which picks from `known`; without it, `default` or else all are run."""

    def names(text: str) -> list[str]:
        if unknown := [name for name in text.split(",") if name not in known]:
            raise argparse.ArgumentTypeError(f"no set {unknown[0]}; choose from {', '.join(known)}")
        return text.split(",")

    parser.add_argument("--sets", type=names, default=list(default or known), metavar="A,B")


def quality_parser(
    description: str | None,
    known: Collection[str],
    default: Collection[str] = (),
    rows: int | None = None,
) -> argparse.ArgumentParser:
    """Return a parser that also has `--sets`, `--split` and `--rows`."""
    parser = data_parser(description)
    add_sets(parser, known, default)
    parser.add_argument(
        "--split", choices=["valid", "test"], default="test", help="valid uses no test row"
    )
    parser.add_argument(
        "--rows", type=int, default=rows, help=f"the most rows to fit (default: {rows or 'all'})"
    )
    return parser


def add_peers(parser: argparse.ArgumentParser, timeout: float) -> None:
    parser.add_argument(
        "--peers",
        default=sys.executable,
        metavar="PYTHON",
        help="the interpreter of the peers' environment (default: this one)",
    )
    parser.add_argument("--only", choices=["sumprod"], help="skip the peers")
    parser.add_argument(
        "--timeout",
        type=float,
        default=timeout,
        help=f"seconds for one call of a peer (default: {timeout})",
    )


def add_published(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--published",
        type=Path,
        metavar="FILE",
        help="published figures (default: published.csv beside the data folder)",
    )
