"""sumprod query"""

from typing import Annotated, Any

from typer import Argument, Option

from sumprod.cli.inputs import open_density
from sumprod.cli.options import Given, Jobs, ModelPath, Output
from sumprod.cli.outputs import check_table_output, write

_QUANTILES = {"5%": 0.05, "25%": 0.25, "median": 0.5, "75%": 0.75, "95%": 0.95}
_ENDS = ("lower", "upper")


def query(
    model_path: ModelPath,
    question: Annotated[
        str, Argument(metavar="QUESTION", help="Conditions joined by 'and', or a column's name.")
    ],
    given: Given = None,
    interval: Annotated[
        float | None,
        Option(metavar="LEVEL", help="Add a credible interval of this level, such as 0.9."),
    ] = None,
    output: Output = None,
    jobs: Jobs = None,
) -> None:
    """Ask for a probability, or for a column's distribution.

    \b
    sumprod query MODEL "body_mass_g > 4000 and island in (Biscoe, Dream)"
    sumprod query MODEL species --given "bill_length_mm between 40 and 45"

    Conditions are =, !=, <, <=, >, >=, in (...), not in (...), between ... and ..., is missing and
    is not missing. Put quotes around a name or a level that has punctuation in it.
    """
    check_table_output(output, model_path)
    import pandas as pd

    from sumprod.cli.meaning import event, evidence, named_column

    model = open_density(model_path, jobs)
    known = evidence(given or [], model._coding)
    column = named_column(question, model.schema_)
    if column is None:
        answer = model.probability(event(question, model._coding), known, interval)
        rows = [_cells("probability", answer)]
    elif column.levels:
        rows = _levels(model.distribution(column.name, known), interval)
    else:
        rows = _statistics(model.distribution(column.name, known), interval)
    write([pd.DataFrame(rows)], output)


def _cells(name: str, answer: Any) -> dict[str, Any]:
    """Name an answer, and the ends of its interval if it has one."""
    values = answer if isinstance(answer, tuple) else (answer,)
    return dict(zip((name, *_ENDS), values, strict=False))


def _levels(distribution: Any, interval: float | None) -> Any:
    """Levels with no order of their own are listed from the most probable down."""
    import pandas as pd

    from sumprod.estimators.numeric import level_numbers

    table = pd.DataFrame(_cells("probability", distribution.probabilities(interval)))
    if distribution.column.kind == "category" and level_numbers(distribution.column) is None:
        table = table.sort_values("probability", ascending=False, kind="stable")
    return table.reset_index(names="level")


def _statistics(distribution: Any, interval: float | None) -> list[dict[str, Any]]:
    from sumprod.table.levels import plain_level

    answers = {"mean": distribution.mean(interval), "std": distribution.std()}
    answers |= zip(_QUANTILES, distribution.quantile(list(_QUANTILES.values())), strict=True)
    rows = [{"statistic": name, **_cells("value", answer)} for name, answer in answers.items()]
    # Dates share a column with their spread, so each is spelled on its own.
    return [{name: plain_level(cell) for name, cell in row.items()} for row in rows]
