"""Time every command as a whole process, on CSV files of the shapes in benchmarks.width.

A cell is CPU seconds with --jobs 1, start-up included, and then peak memory. Code that is not yet
compiled would count too, so the first set had better be the smallest, twice: 300x5,300x5,levels.
"""

import argparse
import os
import shlex
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import sumprod
from benchmarks.harness.options import add_sets
from benchmarks.harness.report import print_header, print_row, print_summary
from benchmarks.harness.synthetic import mixed_rows
from benchmarks.width import TABLES
from sumprod.cli.models import MODELS, SUPERVISED

COMMANDS = {
    "fit": "fit table.csv -o model.spn {fitting}",
    "info": "info model.spn",
    "query": "query model.spn 'count2 >= 3' --given 'real0 > 0'",
    "query-levels": "query model.spn kind3 --given 'real0 > 0'",
    "sample": "sample model.spn -n {n_rows} --seed 0",
    "score": "score model.spn table.csv",
    "explain": "score model.spn table.csv --explain",
    "impute": "impute model.spn table.csv",
    "predict": "predict model.spn table.csv --target {target}",
    "cluster": "cluster model.spn table.csv",
    "report": "report model.spn table.csv -o report.html",
}
_FOR_ANY_MODEL = ("fit", "info", "predict", "report")
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
# A child's peak memory starts at its parent's size, so a small process stands between them.
_LAUNCHER = """
import resource, subprocess, sys
resource.setrlimit(resource.RLIMIT_CPU, (int(sys.argv[1]), int(sys.argv[1]) + 1))
status = subprocess.run(sys.argv[2:], stdout=subprocess.DEVNULL).returncode
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(status, usage.ru_utime + usage.ru_stime, usage.ru_maxrss >> 10)
"""


def cost(arguments: list[str], folder: str, timeout: int) -> str:
    """Run one command, and return its cell of the table."""
    jobs = [] if arguments[0] == "info" else ["--jobs", "1"]
    command = [sys.executable, "-m", "sumprod", *arguments, *jobs]
    launched = subprocess.run(
        [sys.executable, "-c", _LAUNCHER, str(timeout), *command],
        cwd=folder,
        env=os.environ | _ONE_THREAD,
        capture_output=True,
        text=True,
        check=True,
    )
    status, seconds, megabytes = map(float, launched.stdout.split())
    if status == -signal.SIGXCPU:
        return f"over {timeout} s"
    if status:
        print(launched.stderr, file=sys.stderr)
        return "failed"
    return f"{seconds:.1f} s, {megabytes:,.0f} MB"


def measure(shape: tuple[int, int, int], commands: list[str], options: argparse.Namespace) -> list:
    target = "flag4" if options.model == "classifier" else "skewed1"
    fitting = f"--model {options.model} {options.fit}"
    if options.model in SUPERVISED:
        fitting += f" --target {target}"
    with tempfile.TemporaryDirectory() as folder:
        sumprod.write_table(mixed_rows(*shape)[0], Path(folder, "table.csv"))
        cells = []
        for name in commands:
            line = COMMANDS[name].format(fitting=fitting, n_rows=shape[0], target=target)
            can_run = name == "fit" or Path(folder, "model.spn").exists()
            cells.append(cost(shlex.split(line), folder, options.timeout) if can_run else "")
        return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_sets(parser, TABLES)
    parser.add_argument("--model", choices=MODELS, default="bayesian")
    parser.add_argument("--fit", default="", metavar="FLAGS", help="as in --fit='--effort 0.1'")
    parser.add_argument("--commands", nargs="+", choices=COMMANDS, help="only these, after the fit")
    parser.add_argument("--timeout", type=int, default=300, help="CPU seconds for one command")
    options = parser.parse_args()
    usual = _FOR_ANY_MODEL if options.model in SUPERVISED else COMMANDS
    commands = list(dict.fromkeys(["fit", *(options.commands or usual)]))
    print_header(options.model, *commands)
    for name in options.sets:
        print_row(name, *measure(TABLES[name], commands, options))
    print_summary("Each command takes the whole table, and sample draws as many rows.")


if __name__ == "__main__":
    main()
