"""A regressor's experts and covariances as data frames."""

import numpy as np
import pandas as pd

from sumprod.gp.covariance import KERNELS
from sumprod.gp.regression import Regression
from sumprod.table.schema import Name, Schema


def experts_table(name: Name, fit: Regression) -> pd.DataFrame:
    committee = fit.committee
    n_rows = np.array([committee.sites.counts[rows].sum() for rows in committee.members])
    return pd.DataFrame(
        {
            "target": name,
            "branch": committee.structure.branch,
            "covariance": committee.choice,
            "size": committee.sizes,
            "rows": n_rows.astype(int),
            "log_evidence": fit.log_evidence - n_rows * np.log(fit.unit),
            "posterior": np.exp(fit.posterior.log_flows),
        }
    )


def covariances_table(name: Name, fit: Regression, schema: Schema) -> pd.DataFrame:
    labels = [
        label
        for reading, column in zip(fit.features.readings, schema.modelled, strict=True)
        for label in reading.labels(column.name, column.levels)
    ]
    if len(fit.features.slopes):
        labels.append("(trend)")
    rows = []
    for covariance in fit.committee.covariances:
        signal = fit.unit * np.sqrt(covariance.amplitude)
        noise, lengths = signal * np.sqrt(covariance.noise), covariance.lengths[: len(labels)]
        rows.append([KERNELS[covariance.kernel], signal, noise, *lengths])
    index = pd.MultiIndex.from_product([[name], range(len(rows))], names=["target", "covariance"])
    columns = ["kernel", "signal", "noise", *(f"length: {label}" for label in labels)]
    return pd.DataFrame(rows, index, columns)
