"""sumprod report"""

from pathlib import Path
from typing import Annotated

from typer import Option

import sumprod
from sumprod.cli.inputs import open_model
from sumprod.cli.options import Jobs, ModelPath, Reading, TablePath, chosen
from sumprod.cli.outputs import check_place


def report(
    model_path: ModelPath,
    table_path: TablePath,
    output: Annotated[Path, Option("-o", "--output", metavar="FILE", help="The .html to write.")],
    reading: Reading,
    jobs: Jobs = None,
) -> None:
    """Write a web page on what the model found.

    It shows how the columns were read, the fit against the data, what depends on what, groups, the
    oddest rows, and whether to spend more effort. It needs Matplotlib.
    """
    check_place(output, (model_path, table_path))
    model = open_model(model_path, jobs)
    sumprod.write_report(model, sumprod.open_table(table_path, **chosen(reading)), output)
