"""Markdown tables printed row by row, and the summary under them."""

import os
import platform
from argparse import Namespace
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from pathlib import Path

import numpy as np


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_header(*names: str) -> None:
    print_row(*names)
    print("|---|" + "--:|" * (len(names) - 1), flush=True)


def print_setup(text: str, options: Namespace) -> None:
    """Print what is measured, with the split, the cap on rows and any parameters set."""
    cap = f"at most {options.rows:,}" if options.rows else "all"
    settings = ", ".join(f"{name}={value!r}" for name, value in options.settings) or "none"
    print(f"{text} Split: {options.split}; {cap} rows fitted. Parameters set: {settings}.\n")


def lead(ours: float, theirs: Iterable[float]) -> float:
    """Return how far `ours` is above the highest of `theirs`; NaN if none has a result.

    Our own NaN counts as a loss.
    """
    results = [value for value in theirs if not np.isnan(value)]
    if not results:
        return np.nan
    return -np.inf if np.isnan(ours) else ours - max(results)


def verdict(margin: float) -> str:
    """Name a lead. A tie is no win."""
    return "-" if np.isnan(margin) else "win" if margin > 0 else "loss"


def tally(margins: Sequence[float]) -> str:
    verdicts = [verdict(margin) for margin in margins]
    unjudged = f", {verdicts.count('-')} not compared" if "-" in verdicts else ""
    return f"{verdicts.count('win')} won, {verdicts.count('loss')} lost{unjudged}"


def processor() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.processor() or platform.machine())


def print_summary(*claims: str, peers: Iterable[str] = ()) -> None:
    """Print the claims on one line, then the hardware and the versions."""
    ours = [f"{name} {version(name)}" for name in ("sumprod", "numpy", "numba")]
    versions = ", ".join([f"Python {platform.python_version()}", *ours, *sorted(peers)])
    print("\n" + " ".join(claims))
    print(f"\n{processor()}, {os.cpu_count()} cores; {versions}.")
