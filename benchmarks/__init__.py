"""One command for each table of figures: `python -m benchmarks.NAME --help`."""
