import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from sumprod import SumprodError
from tests import builders, reference
from tests.queries.oracle import (
    LEVELS,
    UNORDERED,
    bins,
    decoded,
    encoded,
    landmarks,
    values_of,
    written,
)

QUANTILE_LEVELS = [1e-3, 0.1, 0.5, 0.77, 0.999]
ordered = pytest.mark.parametrize("oracle", ["binary", *builders.NUMBER_KINDS], indirect=True)
with_means = pytest.mark.parametrize(
    "oracle", [kind for kind in builders.EXAMPLES if kind not in ("category", "ordinal")],
    indirect=True,
)  # fmt: skip


def conditionals(oracle, rng):
    for _ in range(4):
        given = oracle.random_conditions(rng, free=[0])
        yield given, oracle.model.distribution("a", written(given))


@with_means
def test_mean_and_std(oracle, rng):
    for given, found in conditionals(oracle, rng):
        mean, std = oracle.moments(0, given)
        found_mean, found_std = found.mean(), found.std()
        if oracle.kinds[0] == "date":
            found_mean, found_std = found_mean.timestamp(), found_std.total_seconds()
        assert found_mean == pytest.approx(mean, abs=2e-3 * oracle.scale(0, given))
        assert found_std == pytest.approx(std, abs=3e-3 * oracle.scale(0, given))


@ordered
def test_cdf(oracle, rng):
    kind = oracle.kinds[0]
    for given, found in conditionals(oracle, rng):
        expected = (values_of(kind) <= landmarks(kind)[:, None]) @ oracle.distribution(0, given)
        at = [decoded(kind, x) for x in landmarks(kind)]
        assert_allclose(found.cdf(at), expected, atol=1e-8)
        assert found.cdf(at[1]) == pytest.approx(expected[1], abs=1e-8)


@ordered
def test_a_quantile_lies_in_the_bin_where_the_cdf_passes_its_level(oracle, rng):
    kind = oracle.kinds[0]
    for given, found in conditionals(oracle, rng):
        passed = np.searchsorted(oracle.distribution(0, given).cumsum(), QUANTILE_LEVELS)
        quantiles = encoded(kind, found.quantile(QUANTILE_LEVELS))
        least, greatest = (ends[passed] for ends in bins(kind))
        assert ((least <= quantiles) & (quantiles <= greatest)).all()
        assert encoded(kind, [found.median()]) == pytest.approx(quantiles[2])


@pytest.mark.parametrize("oracle", ["real", "skewed", "heavy"], indirect=True)
def test_quantiles_invert_a_continuous_cdf(oracle, rng):
    for _, found in conditionals(oracle, rng):
        assert_allclose(found.cdf(found.quantile(QUANTILE_LEVELS)), QUANTILE_LEVELS, rtol=1e-8)


@pytest.mark.parametrize("oracle", ["count", "capped", "tips"], indirect=True)
def test_the_ends_of_a_distribution(oracle):
    found = oracle.model.distribution("a")
    assert found.quantile([0, 1]).tolist() == [0, 6 if oracle.kinds[0] == "capped" else np.inf]
    assert_allclose(found.cdf([-np.inf, -1, np.nan, np.inf]), [0, 0, np.nan, 1])
    assert found.pdf(-1) == 0


def test_pdf(oracle, rng):
    kind = oracle.kinds[0]
    by_leaf = np.exp(reference.leaf_log_values(oracle.circuit.columns[0], landmarks(kind)))
    for given, found in conditionals(oracle, rng):
        expected = by_leaf @ oracle.leaf_weights([0], given)
        expected *= given[0].holds(landmarks(kind)) if 0 in given else 1
        assert_allclose(found.pdf([decoded(kind, x) for x in landmarks(kind)]), expected, rtol=1e-7)


@pytest.mark.parametrize("oracle", ["binary", "category", "ordinal", "count"], indirect=True)
def test_probabilities(oracle, rng):
    kind = oracle.kinds[0]
    for given, found in conditionals(oracle, rng):
        masses = found.probabilities()
        at = np.searchsorted(values_of(kind), encoded(kind, masses.index))
        assert_allclose(masses, oracle.distribution(0, given)[at], atol=1e-9)


def test_a_table_gives_each_row_its_own_distribution(oracle, rng):
    kind, cells = oracle.kinds[0], builders.random_rows(oracle.kinds, 4, rng, missing=0.3)
    table, at = oracle.table(cells), decoded(kind, landmarks(kind)[1])
    found = oracle.model.distribution("a", table)
    alone = [oracle.model.distribution("a", written(oracle.row_conditions(r, 0))) for r in cells]
    assert_allclose(found.pdf(at), [one.pdf(at) for one in alone])
    assert_allclose(found.pdf([at] * 4), found.pdf(at))
    if kind in LEVELS:
        expected = pd.DataFrame([one.probabilities() for one in alone], index=table.index)
        pd.testing.assert_frame_equal(found.probabilities(), expected)
    if kind not in UNORDERED:
        assert_allclose(found.cdf(at), [one.cdf(at) for one in alone])
        upper = encoded(kind, found.quantile([0.1, 0.9])[:, 1])
        assert_allclose(upper, encoded(kind, [one.quantile(0.9) for one in alone]))
    if kind not in LEVELS:
        assert_allclose(encoded(kind, found.mean()), encoded(kind, [one.mean() for one in alone]))


@with_means
def test_means_and_covariances(oracle, rng):
    numeric = [2] if oracle.kinds[0] == "date" else [0, 2]
    for _ in range(3):
        given = oracle.random_conditions(rng, free=numeric)
        means, stds = np.array([oracle.moments(j, given) for j in numeric]).T
        scales = np.array([oracle.scale(j, given) for j in numeric])
        assert (abs(oracle.model.mean(written(given)) - means) <= 2e-3 * scales).all()
        expected = np.diag(stds**2)
        if len(numeric) == 2:
            a, c = (values_of(oracle.kinds[j]) - m for j, m in zip(numeric, means, strict=True))
            expected[0, 1] = expected[1, 0] = a @ oracle.joint(0, 2, given) @ c
        errors = abs(oracle.model.covariance(written(given)).to_numpy() - expected)
        assert (errors <= 6e-3 * np.outer(scales, scales)).all()


@pytest.mark.parametrize("oracle", ["real"], indirect=True)
def test_a_given_number_is_its_own_mean_and_has_no_variance(oracle):
    assert_allclose([end["a"] for end in oracle.model.mean({"a": 1.25}, interval=0.9)], 1.25)
    assert_allclose(oracle.model.covariance({"a": 1.25})["a"], 0, atol=1e-12)


@pytest.mark.parametrize("oracle", ["real"], indirect=True)
def test_questions_that_do_not_suit_the_column_are_refused(oracle):
    number, category = oracle.model.distribution("a"), oracle.model.distribution("b")
    by_row = oracle.model.distribution("a", pd.DataFrame({"b": ["red", "blue"], "c": [1, 2]}))
    for query, message in (
        (category.mean, "no mean"),
        (category.median, "no order"),
        (number.probabilities, "too many values"),
        (lambda: number.quantile(90), "between 0 and 1"),
        (lambda: number.mean(interval=90), "between 0 and 1"),
        (lambda: by_row.cdf([1, 2, 3]), "each of the 2 rows"),
    ):
        with pytest.raises(SumprodError, match=message):
            query()
