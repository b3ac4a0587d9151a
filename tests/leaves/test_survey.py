import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from sumprod.leaves.column import EVERYTHING
from sumprod.leaves.domain import describe, find_domain, training_variables
from sumprod.leaves.survey import survey
from tests import builders, reference

NOISE = np.random.default_rng(0).standard_normal(1000)
TENTHS = (40 + 5 * NOISE).round(1)
REAL_KINDS = [name for name, (kind, _) in builders.EXAMPLES.items() if kind == "real"]


def fitted(values, kind="real"):
    domain = find_domain(values, np.ones(len(values)), kind, 0)
    return builders.fitted_leaves(domain, values, 4, np.random.default_rng(5))


@pytest.mark.parametrize(
    ("values", "step"),
    [
        (TENTHS, 0.1),
        (TENTHS[:15], 0.1),
        (TENTHS.astype(np.float32).astype(float), 0.1),
        (TENTHS * 0.45359237, 0.045359237),
        (TENTHS * 1.8 + 32, 0.18),
        (TENTHS + 273.15, 0.1),
        (TENTHS + 1e9, 0.1),
        (TENTHS * 1e-146, 1e-147),
        (25 * np.rint(160 + 30 * NOISE), 25),
        (np.rint(20 * NOISE) / 3, 1 / 3),
        (np.exp(4 + 2 * NOISE).round(2), 0.01),
    ],
)
def test_the_recorded_step_is_found(values, step):
    grid = survey(values, "real").grid
    assert_allclose(grid.step, step, rtol=1e-6)
    assert_allclose(grid.nearest(values), values, atol=1e-3 * step, rtol=0)


@pytest.mark.parametrize("values", [NOISE, NOISE[:10], np.exp(NOISE), 1e12 + NOISE])
def test_unrounded_values_have_no_step(values):
    assert survey(values, "real").grid.step == 0


def test_values_on_a_decimal_grid_come_out_as_they_are_written():
    assert (survey(TENTHS, "real").grid.nearest(TENTHS + 0.03) == TENTHS).all()


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("binary", ""),
        ("real", ""),
        ("integer", ""),
        ("ordinal", "0 to 4; 5 values"),
        ("hurdle", "never negative; point mass at 0"),
        ("gridded", "positive; steps of 0.1"),
        ("skewed", "never negative; skewed"),
        ("heavy", "heavy tails"),
        ("capped", "0 to 6; point mass at 0, 6"),
        ("tips", "never negative; steps of 0.01; skewed; point mass at 0"),
    ],
)
def test_spikes_bounds_and_warps_are_found(name, words):
    assert describe(builders.example_domain(name)) == words


def test_round_amounts_are_point_masses_and_the_common_values_of_a_smooth_count_are_not():
    rng = np.random.default_rng(0)
    amounts = rng.normal(1000, 150, 3000).round()
    heaped = np.where(rng.random(3000) < 0.7, amounts.round(-2), amounts)
    assert set(range(800, 1300, 100)) <= set(survey(heaped, "integer").atoms)
    assert not len(survey((amounts / 10).round(), "integer").atoms)


def test_a_few_common_values_still_show_that_a_column_is_skewed():
    days = np.repeat(
        [1, 3, 7, 14, 28, 56, 90, 91, 100, 120, 180, 270, 360, 365], [2, *[90] * 8, *[9] * 5]
    )
    axis = survey(days * 1.0, "real")
    assert len(axis.atoms) >= 8
    assert axis.warp.is_one_sided


def test_a_column_that_is_never_positive_stays_so():
    grid = survey(-np.exp(NOISE), "real").grid
    assert (grid.lowest, grid.highest) == (-np.inf, 0)


def test_a_plain_axis_is_straight_and_has_no_spikes():
    axis = survey(builders.example_values("tips"), "real", plain=True)
    assert (len(axis.atoms), axis.warp.start) == (0, axis.warp.stop)


@pytest.mark.parametrize("values", [np.exp(1.5 * NOISE), -np.exp(NOISE), np.sinh(2 * NOISE)])
def test_a_warp_makes_a_column_gaussian_and_can_be_undone(values):
    warp = survey(values, "real").warp
    assert stats.kstest(warp.forward(values), "norm").statistic < 0.06
    x = np.r_[values[:50], -1e9, 1e9]
    assert_allclose([warp.forward(x), warp.slope(x)], reference.latent(warp, x), atol=1e-12)
    assert_allclose(warp.inverse(warp.forward(x)), x, rtol=1e-9)
    change = 1e-6 * abs(x)
    slope = (warp.forward(x + change) - warp.forward(x - change)) / (2 * change)
    assert_allclose(warp.slope(x), slope, rtol=1e-5)


@pytest.mark.parametrize("unit", [1e-146, 1e-3, 0.45359237, 1000, 1e100])
@pytest.mark.parametrize("name", REAL_KINDS)
def test_a_change_of_unit_costs_only_its_jacobian(name, unit):
    values = builders.example_values(name)
    before, after, x = fitted(values), fitted(values * unit), values[:40, None]
    expected = before.log_point(x) - before.is_density(x) * np.log(unit)
    assert_allclose(after.log_point(x * unit), expected, atol=1e-5)
    assert_allclose(after.moments[0] / unit, before.moments[0], rtol=1e-5)
    assert_allclose(np.sqrt(after.moments[1]) / unit, np.sqrt(before.moments[1]), rtol=1e-5)


def test_a_huge_offset_costs_no_precision():
    near, far, x = fitted(NOISE), fitted(1e12 + NOISE), NOISE[:40, None]
    assert_allclose(far.log_point(1e12 + x), near.log_point(x), atol=0.01)
    assert_allclose(far.moments[1], near.moments[1], rtol=0.01)


HARD = {
    "tiny": -1e-146 * abs(NOISE),
    "offset": 1e12 + NOISE,
    "huge": 1e140 * NOISE,
    "many magnitudes": 10 ** (8 * NOISE),
    "one wild value": np.r_[NOISE, 1e15],
    "many ties": np.resize(NOISE[:20], 1000),
    "few ties": np.resize(NOISE[:4], 1000),
    "nearly constant": np.r_[np.full(999, 0.3), 0.4],
    "rounding noise": np.resize([0.3, 0.1 + 0.2, 0.7], 1000),
    "two values": np.array([-1.0, 2.0]),
    "constant": np.full(50, 7.0),
    "one value": np.array([-3.0, np.nan]),
    "no value": np.full(3, np.nan),
}


@pytest.mark.parametrize("kind", ["real", "integer"])
@pytest.mark.parametrize("name", HARD)
def test_hard_columns_give_sound_leaves(name, kind):
    values = HARD[name] if kind == "real" else np.rint(HARD[name].clip(-1e15, 1e15))
    leaves, rng = fitted(values, kind), np.random.default_rng(1)
    seen = values[~np.isnan(values)][-50:]
    draws = leaves.sample(np.arange(200) % 4, rng)
    assert_allclose(leaves.log_probability(EVERYTHING), 0, atol=1e-9)
    assert np.isfinite(leaves.log_point(np.r_[seen, draws][:, None])).all()
    assert np.isfinite([*leaves.moments, *leaves.modes()]).all()
    assert (leaves.moments[1] > 0).all()
    assert not leaves.is_stray(np.r_[seen, draws]).any()
    assert (leaves.log_between(seen[:, None], np.inf) < 1e-9).all()


def test_tied_values_are_spread_over_their_cells_for_learning():
    values = (2 * NOISE).round() / 2
    domain = find_domain(values, np.ones(1000), "real", 0, plain=True)
    (latent,) = training_variables(domain, values, np.random.default_rng(2))
    offsets = domain.axis.warp.inverse(latent) - values
    assert stats.kstest(offsets, stats.uniform(-0.25, 0.5).cdf).pvalue > 1e-4


def test_half_zeros_and_half_counts():
    values = builders.example_values("hurdle")
    domain = builders.example_domain("hurdle")
    assert domain.counts.tolist() == [(values == 0).sum(), (values > 0).sum()]
    gate, latent = training_variables(domain, np.array([0, 9, np.nan]), np.random.default_rng(3))
    assert_allclose(gate, [0, 1, np.nan])
    assert np.isnan(latent).tolist() == [True, False, True]
