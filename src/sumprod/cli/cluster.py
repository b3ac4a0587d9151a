"""sumprod cluster"""

from typing import Annotated, Any

from typer import Option

from sumprod.cli.inputs import open_stream
from sumprod.cli.messages import say
from sumprod.cli.options import Jobs, ModelPath, Output, Reading, Seed, TablePath
from sumprod.cli.outputs import write


def cluster(
    model_path: ModelPath,
    table_path: TablePath,
    reading: Reading,
    output: Output = None,
    groups: Annotated[
        int | None,
        Option(metavar="N", help="The number of groups. Default: where they part most clearly."),
    ] = None,
    seed: Seed = 0,
    jobs: Jobs = None,
) -> None:
    """Find groups of similar rows, and say what sets each apart.

    Adds group, numbered from 0 for the largest, and embedding: a line on which rows that the model
    explains alike lie close together.
    """
    stream = open_stream(model_path, table_path, output, jobs, reading)
    from sumprod.estimators.groups import stream_sorter, summary
    from sumprod.table.added import with_columns

    sorter, counts = stream_sorter(stream, groups, seed), []

    def placed(model: Any, table: Any) -> Any:
        labels, embedding = sorter.place(model, table)
        counts.append(sorter.sizes(labels))
        return with_columns(table, {"group": labels, "embedding": embedding})

    write(stream.answers(placed, "Grouping"), output)
    say(summary(sum(counts[1:], counts[0]), sorter.descriptions))
