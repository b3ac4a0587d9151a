"""The commands, and how the process ends."""

import gc
import io
import os
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

import sumprod
from sumprod.cli.cluster import cluster
from sumprod.cli.fit import fit
from sumprod.cli.impute import impute
from sumprod.cli.info import info
from sumprod.cli.messages import complain, notes_on_stderr, say
from sumprod.cli.options import with_groups
from sumprod.cli.predict import predict
from sumprod.cli.query import query
from sumprod.cli.report import report
from sumprod.cli.sample import sample
from sumprod.cli.score import score
from sumprod.errors import SumprodError

BAD_INPUT, INTERRUPTED = 1, 130

# Plain help: importing Rich would double the time that it takes.
app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (fit, info, score, impute, sample, query, predict, cluster, report):
    app.command()(with_groups(command))


@app.callback(invoke_without_command=True, help=sumprod.__doc__)
def _start(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version and exit.")] = False,
) -> None:
    if version or context.invoked_subcommand is None:
        print(f"sumprod {sumprod.__version__}" if version else context.get_help())
        raise typer.Exit


def execute(arguments: Sequence[str]) -> int:
    """Run a command line and return its exit status. Only a bug leaves a traceback."""
    try:
        with notes_on_stderr():
            status = app(arguments, prog_name="sumprod", standalone_mode=False) or 0
            sys.stdout.flush()
    except BrokenPipeError:  # The reader, such as `head`, has had enough.
        return BAD_INPUT
    except typer.TyperException as error:
        context = getattr(error, "ctx", None)
        path = context.command_path if context else "sumprod"
        say(f"error: {error.format_message()} See '{path} --help'.")
        return error.exit_code
    except (SumprodError, OSError, MemoryError) as error:
        complain(error)
        return BAD_INPUT
    except KeyboardInterrupt:
        status = INTERRUPTED
    if status == INTERRUPTED:
        say("Interrupted.")
    return status


def run() -> None:
    """The `sumprod` program."""
    # Collecting garbage while the big libraries import would be a tenth of a small job.
    gc.set_threshold(100_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    status = execute(sys.argv[1:])
    if status:  # Python would try to write what is left at exit, and report a second failure.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    gc.freeze()  # Spare the interpreter a last search for garbage on its way out.
    sys.exit(status)
