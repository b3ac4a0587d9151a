"""sumprod predict"""

from typing import Annotated, Any

from typer import Option

from sumprod.cli.inputs import open_both
from sumprod.cli.options import Jobs, ModelPath, Output, Reading, TablePath
from sumprod.cli.outputs import with_columns, write


def predict(
    model_path: ModelPath,
    table_path: TablePath,
    target: Annotated[str, Option(metavar="COLUMN", help="The column to predict.")],
    reading: Reading,
    output: Output = None,
    interval: Annotated[
        float, Option(metavar="LEVEL", help="The chance that a value lies in its interval.")
    ] = 0.9,
    jobs: Jobs = None,
) -> None:
    """Predict one column from the others.

    A number or a date gets its mean and an interval. Levels get the most probable one and the
    probability of each. The target's own cells are not used.
    """
    model, table = open_both(model_path, table_path, output, jobs, reading)
    from sumprod.estimators.answers import check_level

    check_level(interval)
    distribution = model.distribution(target, given=table)
    name = distribution.column.name
    if distribution.column.levels:
        chances = distribution.probabilities()
        added = {f"{name}_predicted": chances.idxmax(axis=1)}
        added |= {f"p({name}={level})": cells for level, cells in chances.items()}
    else:
        lower, upper = central_range(distribution, interval)
        added = {
            f"{name}_predicted": distribution.mean(),
            f"{name}_lower": lower,
            f"{name}_upper": upper,
        }
    write(with_columns(table, added), output)


def central_range(distribution: Any, level: float) -> Any:
    """Return each row's lower end, and each row's upper end."""
    return distribution.quantile([(1 - level) / 2, (1 + level) / 2]).T
