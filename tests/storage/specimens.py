"""One tiny saved model of every kind, with its answers, for every later release to open.

`python -m tests.storage.specimens` writes those that the current format's folder lacks. A file that
a release has shipped with must never change, so `--rewrite` is only for a format not yet released.
"""

import argparse
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import is_classifier, is_regressor

import sumprod
from sumprod import toolkit as spn
from sumprod.storage.archive import VERSION

RELEASED = Path(__file__).with_name("released")
_N_ASKED = 6
_KINDS = {"grade": ["low", "middle", "high"], "street": "category", "house": "category"}
_COMMON = {"random_state": 0, "n_jobs": 1}
_CHAIN = {"n_chains": 1, "n_sweeps": 10, "n_draws": 1, **_COMMON}
_REGIONS = {"n_sums": 2, "n_leaves": 2, "n_partitions": 2, "depth": 1}
_FEW = ["member", "town", "children", "height", "tip"]
_NODE_COLUMNS = ["member", "town", "children", "stars", "height", "wait"]


def new_rows(n_rows=120):
    """Return every kind of column, with every feature of an axis and every size of a group."""
    rng = np.random.default_rng(0)
    group = rng.integers(2, size=n_rows)
    table = pd.DataFrame(
        {
            "id": [f"row-{row}" for row in range(n_rows)],
            "member": (rng.random(n_rows) < 0.2 + 0.6 * group).astype(int),
            "town": np.array(["Graz", "Linz", "Wien"])[group + rng.integers(2, size=n_rows)],
            "street": [f"s{number}" for number in rng.permutation(n_rows) % 33],
            "house": [f"h{number}" for number in rng.permutation(n_rows) % 17],
            "grade": np.array(_KINDS["grade"])[group + rng.integers(2, size=n_rows)],
            "children": rng.poisson(1 + 2 * group),
            "stars": rng.binomial(5, 0.3 + 0.4 * group),
            "percent": 50 * (group + rng.integers(2, size=n_rows)),  # the most for a Poisson
            "dose": rng.choice([0, 50, 101], n_rows),
            "visits": rng.integers(200, size=n_rows) + 300 * group,
            "height": rng.normal(160 + 20 * group, 6).round(1),
            "wait": rng.uniform(0, 3 + group).round(3),
            "tip": rng.lognormal(group).round(2) * (rng.random(n_rows) < 0.7),
            "day": pd.Timestamp("2024") + pd.to_timedelta(rng.integers(300, size=n_rows), "D"),
        }
    )
    table.loc[1::7, "height"] = table.loc[2::9, "town"] = None
    return table


def read_rows(folder):
    return pd.read_csv(folder / "rows.csv", parse_dates=["day"])


def _nodes():
    def branch(k, town):
        counts = spn.Poisson("children", 1 + 2 * k) * spn.Binomial("stars", 5, 0.3 + 0.4 * k)
        reals = spn.Gaussian("height", 160 + 20 * k, 6) * spn.Exponential("wait", 0.7 - 0.2 * k)
        return spn.Product([spn.Bernoulli("member", 0.2 + 0.6 * k), town, counts, reals])

    towns = (
        spn.Indicator("town", "Graz"),
        spn.Categorical("town", {"Graz": 0.2, "Linz": 0.3, "Wien": 0.5}),
    )
    return spn.Sum([branch(*pair) for pair in enumerate(towns)], [0.4, 0.6])


def _classifier(model, rows, labels):
    small = {"n_sums": 2, "n_leaves": 2, "max_iter": 3, **_COMMON}
    return model(**small).fit(rows[["town", "grade", "children", "height", "tip"]], labels)


def _regressor(rows, targets, **settings):
    model = sumprod.DSMGPRegressor(expert_size=25, n_sum_children=2, **settings, **_COMMON)
    return model.fit(rows[["town", "height", "tip"]][:50], rows[targets][:50])


SPECIMENS = {
    "bayesian-tree": lambda rows: sumprod.BayesianSPN(
        "tree", n_states=2, n_hidden=4, column_types=_KINDS, model_missing=True, **_CHAIN
    ).fit(rows),
    "bayesian-regions": lambda rows: sumprod.BayesianSPN(
        "regions", leaf_prior="thesis", **_REGIONS, **_CHAIN | {"n_draws": 2}
    ).fit(rows[[*_FEW, "wait"]]),
    "bayesian-given": lambda rows: sumprod.BayesianSPN(_nodes(), **_CHAIN).fit(rows[_NODE_COLUMNS]),
    "infinite-mixture": lambda rows: sumprod.InfiniteSPNMixture(
        effort=0.02, n_states=2, n_hidden=2, **_CHAIN
    ).fit(rows[_FEW]),
    "infinite-tree": lambda rows: sumprod.InfiniteSPT(**_CHAIN).fit(rows[_FEW]),
    "infinite-gmm": lambda rows: sumprod.InfiniteGMM(**_CHAIN).fit(rows[_FEW]),
    "learnspn": lambda rows: sumprod.LearnSPN(min_rows=40, **_COMMON).fit(rows[_FEW]),
    "random": lambda rows: sumprod.RandomSPN(
        n_repetitions=2, n_sums=2, n_leaves=2, max_iter=3, column_types=_KINDS, **_COMMON
    ).fit(rows),
    "chow-liu": lambda rows: sumprod.SPN(max_iter=2, **_COMMON).fit(
        rows[["member", "town", "grade"]]
    ),
    "nodes": lambda rows: sumprod.SPN.from_nodes(_nodes()),
    "classifier": lambda rows: _classifier(
        sumprod.SPNClassifier, rows, rows["member"].map({0: "no", 1: "yes"})
    ),
    "safe-classifier": lambda rows: _classifier(
        sumprod.SafeSPNClassifier, rows, rows["member"].where(rows.index < 40, -1)
    ),
    "regressor": lambda rows: _regressor(rows, "visits"),
    "regressor-two-targets": lambda rows: _regressor(rows, ["wait", "visits"], kernel="se"),
}


def answers(model, rows):
    """Return answers that hang on no random stream, since NumPy may change those."""
    own = rows[[column.name for column in model.schema_.columns]]
    asked = own[:_N_ASKED]
    found = {"kinds": [column.kind for column in model.schema_.columns]}
    if is_regressor(model):
        found["mean"], found["std"] = model.predict(asked, return_std=True)
        found["quantiles"] = model.predict_quantiles(asked, [0.1, 0.9])
    elif is_classifier(model):
        found |= {"labels": model.predict(asked), "chances": model.predict_proba(asked)}
    else:
        found["scores"] = model.score_samples(asked)
        found["mean score"] = model.score(own)
        found["town"] = model.distribution("town", asked).probabilities()
        if "height" in own:
            tall = {"height": sumprod.Between(170, None)}
            found["probability"] = model.probability(tall, {"town": "Graz"})
            found["imputed"] = model.impute(asked)["height"]
        if isinstance(model, sumprod.BayesianSPN) and len(own) > _N_ASKED:
            as_fitted = model.outlier_scores(own, fitted=True)
            found["knows its rows"] = np.array_equal(model.outlier_scores(own), as_fitted)
    return {name: np.asarray(answer).tolist() for name, answer in found.items()}


def write_specimens(folder):
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / "rows.csv").exists():
        new_rows().to_csv(folder / "rows.csv", index=False)
    rows = read_rows(folder)
    for name, fit in SPECIMENS.items():
        if not (folder / f"{name}.spn").exists():
            model = fit(rows)
            (folder / f"{name}.json").write_text(json.dumps(answers(model, rows)) + "\n")
            model.save(folder / f"{name}.spn")
            print(f"wrote {name}.spn")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rewrite", action="store_true", help="replace the files that exist")
    folder = RELEASED / str(VERSION)
    if parser.parse_args().rewrite:
        shutil.rmtree(folder, ignore_errors=True)
    write_specimens(folder)


if __name__ == "__main__":
    main()
