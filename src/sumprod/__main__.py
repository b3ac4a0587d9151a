"""`python -m sumprod` is the command line."""

from sumprod.cli.main import run

if __name__ == "__main__":
    run()
