"""Classify real tables in which every row has a label, beside scikit-learn's classifiers.

python -m benchmarks.semisupervised_labelled DATA

A cell is log loss / accuracy (CPU seconds to fit). Classes of under 30 rows are left out.
"""

import warnings
from typing import Any

import numpy as np
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks.harness.options import quality_parser
from benchmarks.harness.report import print_header, print_row, print_setup
from benchmarks.harness.splits import divide, fitted_and_held_out
from benchmarks.harness.tables import load_table
from benchmarks.harness.timing import cpu_timed
from benchmarks.peers import SEED
from sumprod import SPNClassifier

TARGETS = {  # the column's place
    "penguins": 6,
    "mpg": 7,
    "planets": 0,
    "abalone": 0,
    "titanic": 0,
    "pima": -1,
    "wdbc": -1,
    "bank": -1,
    "wine": -1,
    "adult": -1,
}
FEWEST_IN_A_CLASS = 30


def models(kinds: dict[str, str], settings: dict[str, Any]) -> dict[str, Any]:
    own = {"column_types": kinds, "random_state": SEED, "n_jobs": 1, "progress": False} | settings
    levels = [name for name, kind in kinds.items() if kind in ("binary", "category")]
    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), levels),
        remainder=make_pipeline(SimpleImputer(add_indicator=True), StandardScaler()),
    )
    return {
        "default": SPNClassifier(**own),
        "generative": SPNClassifier("generative", **own),
        "generative, not cross-validated": SPNClassifier("generative", cross_validate=False, **own),
        "logistic regression": make_pipeline(columns, LogisticRegression(max_iter=1000)),
        "boosting": HistGradientBoostingClassifier(early_stopping=True, random_state=SEED),
    }


def main() -> None:
    options = quality_parser(__doc__, TARGETS).parse_args()
    warnings.simplefilter("ignore")  # of wild values
    SPNClassifier(max_iter=1).fit(np.random.default_rng(SEED).random((100, 2)), [0, 1] * 50)
    print_setup("Log loss / accuracy (CPU seconds).", options)
    print_header("table", "target", "rows", *models({}, {}))
    losses = []
    for name in options.sets:
        table = load_table(options.data, name)
        target, labels = list(table.kinds)[TARGETS[name]], table.cells[:, TARGETS[name]]
        classes, counts = np.unique(labels[~np.isnan(labels)], return_counts=True)
        parts = divide(table.cells[np.isin(labels, classes[counts >= FEWEST_IN_A_CLASS])])
        X, new = map(table.frame, fitted_and_held_out(parts, options))
        y, truth, cells = X.pop(target), new.pop(target), []
        kinds = {column: table.kinds[column] for column in X}
        for model in models(kinds, dict(options.settings)).values():
            seconds = cpu_timed(model.fit, X, y).seconds
            losses.append(log_loss(truth, model.predict_proba(new), labels=model.classes_))
            cells.append(f"{losses[-1]:.3f} / {model.score(new, truth):.1%} ({seconds:.1f})")
        print_row(name, f"`{target}`", f"{len(X):,}", *cells)
    means = np.reshape(losses, (len(options.sets), -1)).mean(axis=0)
    print_row("mean log loss", "", "", *(f"{mean:.3f}" for mean in means))


if __name__ == "__main__":
    main()
