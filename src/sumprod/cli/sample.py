"""sumprod sample"""

from typing import Annotated

from typer import Option

from sumprod.cli.inputs import open_density
from sumprod.cli.options import Given, Jobs, ModelPath, Output, Seed
from sumprod.cli.outputs import check_table_output, write


def sample(
    model_path: ModelPath,
    output: Output = None,
    n_rows: Annotated[int, Option("-n", "--rows", min=1, metavar="N", help="Rows to draw.")] = 10,
    given: Given = None,
    seed: Seed = None,
    jobs: Jobs = None,
) -> None:
    """Draw new rows.

    Columns that were set aside, such as identifiers, are empty.
    """
    check_table_output(output, model_path)
    from sumprod.cli.meaning import evidence
    from sumprod.estimators.batched import sampled

    model = open_density(model_path, jobs)
    write(sampled(model, n_rows, evidence(given or [], model._coding), seed), output)
