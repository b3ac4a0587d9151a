"""What is drawn is read back from the axes, and compared with public queries and with pandas."""

import io
import subprocess
import sys
from itertools import combinations, pairwise

import numpy as np
import pandas as pd
import pytest
from matplotlib import dates, pyplot, rc_context
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy.special import ndtri

from sumprod import BayesianSPN, Between, LearnSPN, Not, SPNClassifier, SumprodError, plot
from sumprod.plot.pairs import joint_masses
from sumprod.plot.views import View
from tests.cafe import QUICK


def line(ax, gid="model", number=0):
    return [own for own in ax.lines if own.get_gid() == gid][number].get_xydata().T


def texts(items):
    return [item.get_text() for item in items]


def rendered(ax):
    svg = io.StringIO()
    with rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(svg, format="svg")
    return svg.getvalue()


def test_levels_show_the_conditional_and_the_rows_that_meet_the_condition(model, table, ax):
    given = {"items": Between(3, None), "grade": Not("top")}
    assert plot.distribution(model, "shop", table, given=given, ax=ax) is ax
    names, rows = texts(ax.get_yticklabels()), table.query("items >= 3 and grade != 'top'")
    assert_allclose(line(ax)[0], [model.probability({"shop": name}, given) for name in names])
    widths = [bar.get_width() for bar in ax.patches]
    assert_allclose(widths, rows["shop"].value_counts(normalize=True)[names])
    assert ax.get_legend().get_title().get_text() == "given items ≥ 3, grade not top"


def test_ordinals_keep_their_order_and_integers_have_a_bar_each(model, table):
    first, second = Figure().subplots(2)
    plot.distribution(model, "grade", ax=first)
    assert texts(first.get_yticklabels()) == ["low", "mid", "high", "top"]
    values, masses = line(plot.distribution(model, "items", table, ax=second))
    assert_allclose(masses, model.distribution("items").pdf(values))
    heights = [bar.get_height() for bar in second.patches]
    assert_allclose(heights, [(table["items"] == value).mean() for value in values])


def test_a_real_has_its_point_mass_apart_from_its_bins(model, table, ax):
    plot.distribution(model, "tip", table, ax=ax)
    assert_allclose(line(ax, "point masses"), [[0], [model.probability({"tip": 0})]])
    shares, edges, _ = ax.patches[0].get_data()
    assert_allclose(shares, np.histogram(table["tip"][table["tip"] > 0], edges)[0] / len(table))
    bins = [Between(max(low, 0.001), high) for low, high in pairwise(edges)]
    expected = [model.probability({"tip": own}) for own in bins]
    assert_allclose(np.interp((edges[1:] + edges[:-1]) / 2, *line(ax)), expected, atol=1e-9)


def test_point_masses_side_by_side_stay_in_their_bins(rng, ax):
    table = pd.DataFrame({"x": np.r_[rng.uniform(0, 50, 300), [10.0, 10.5, 40.0] * 60]})
    plot.distribution(LearnSPN(n_jobs=1).fit(table), "x", table, ax=ax)
    assert line(ax, "point masses")[0].tolist() == [40]


def test_dates_lie_on_a_date_axis(model, table, ax):
    plot.distribution(model, "day", table, given={"shop": "mall"}, ax=ax)
    days, heights = line(ax)
    peak = pd.Timestamp(dates.num2date(days[heights.argmax()]).date())
    mall = table["day"][table["shop"] == "mall"]
    assert mall.min() <= peak <= mall.max()
    assert "2024" in rendered(ax)


def test_by_draws_a_curve_for_each_level(model, table, ax):
    plot.distribution(model, "weight", table, by="shop", ax=ax)
    names = texts(ax.get_legend().get_texts())
    peaks = {name: (own := line(ax, number=k))[0, own[1].argmax()] for k, name in enumerate(names)}
    assert peaks == pytest.approx({"kiosk": 0, "market": 10, "mall": 20}, abs=1.5)


def test_a_given_real_takes_the_nearest_rows(model, table, ax):
    plot.distribution(model, "shop", table, given={"weight": 10.0}, ax=ax)
    assert texts(ax.get_legend().get_texts()) == ["model", "data, 40 nearest rows"]
    assert texts(ax.get_yticklabels())[0] == "market" and ax.patches[0].get_width() == 1


def test_the_joint_masses_are_the_probabilities_of_their_cells(model):
    given = {"items": 2, "tip": Between(None, 6)}
    positions = [model.schema_.position(name) for name in ("tip", "weight")]
    view = View.of(model, None, given)
    scales = [view.scale(position, 4, 4) for position in positions]
    across, up = ([Between(*ends) for ends in pairwise(scale.edges)] for scale in scales)
    expected = [[model.probability({"tip": x, "weight": y}, given) for y in up] for x in across]
    assert_allclose(joint_masses(view, positions, scales), expected, atol=1e-9)


def test_two_columns_of_levels_give_a_table_of_shares(model, table, ax):
    plot.pair(model, "shop", "grade", table, ax=ax)
    shops, grades = texts(ax.get_xticklabels()), texts(ax.get_yticklabels())
    expected = [[model.probability({"shop": x, "grade": y}) for x in shops] for y in grades]
    assert_allclose(ax.collections[0].get_array(), expected)


def test_shaded_regions_hold_their_share_of_samples(model, ax):
    plot.pair(model, "weight", "noise", ax=ax)
    points = model.sample(2000, random_state=0)[["weight", "noise"]].to_numpy()
    assert ax.collections[0].get_paths()[0].contains_points(points).mean() == pytest.approx(
        0.5, abs=0.06
    )


def test_every_pair_of_kinds_is_drawn_with_its_rows(model, table):
    for x, y in combinations(["grade", "items", "tip", "day"], 2):
        ax = plot.pair(model, x, y, table, ax=Figure().subplots())
        across, up = ax.collections[-1].get_offsets().T
        for places, limits in ((across, ax.get_xlim()), (up, ax.get_ylim())):
            assert len(places) == 400 and min(limits) <= places.min() < places.max() <= max(limits)


def test_text_stays_text(rng):
    levels = [r"$\frac{$", "_hidden", r"from $1 to \$2", "a\x00\nb"]
    table = pd.DataFrame({"$x^$": rng.choice(levels, 80), "$_$": rng.normal(size=80)})
    model, axes = LearnSPN(n_jobs=1).fit(table), Figure().subplots(4)
    plot.distribution(model, "$_$", table, by="$x^$", ax=axes[0])
    plot.pair(model, "$x^$", "$_$", given={"$x^$": set(levels[:3])}, ax=axes[1])
    plot.dependence(model, ax=axes[2])
    svg = rendered(plot.structure(model, ax=axes[3]))
    assert all(f"{text}</text>" in svg for text in [*levels[:3], "$x^$", "$_$", "a\ufffd b"])


@pytest.mark.filterwarnings("ignore::sumprod.SumprodWarning")
def test_awkward_columns_show_nearly_all_their_rows(rng):
    noise = rng.normal(size=300)
    table = pd.DataFrame(
        {
            "tiny": noise * 1e-146,
            "offset": 1e12 + noise,
            "typo": np.r_[1e9, noise[1:]],
            "skewed": rng.lognormal(0, 3, 300),
            "counts": rng.lognormal(2, 2, 300).astype(int),
            "ties": rng.choice([0.51, 1.25, 7.0], 300),
            "few": rng.choice([0, 1000, 5000], 300),
            "sparse": np.where(np.arange(300) < 3, noise, np.nan),
            "zoned": pd.Timestamp("2024-03-31", tz="Europe/Paris") + pd.to_timedelta(noise, "h"),
            "wait": pd.to_timedelta(abs(noise), "min"),
        }
    )
    model = BayesianSPN(**QUICK).fit(table)
    for name in table:
        ax = plot.distribution(model, name, table, ax=Figure().subplots())
        spikes = [segment[1, 1] for own in ax.collections for segment in own.get_segments()]
        shares, edges, _ = ax.patches[0].get_data()
        if ax.get_xscale() == "asinh":
            widths = np.diff(ax.xaxis.get_transform().transform(edges))
            shares = shares * widths / np.median(widths)
        assert shares.sum() + sum(spikes) > 0.99 and max([*shares, *spikes]) < 0.7, name
        assert ("log scale" in rendered(ax)) == (name in ("skewed", "counts")), name


def test_many_levels_and_unseen_ones_are_pooled(rng, ax):
    table = pd.DataFrame({"town": rng.integers(100, size=1500)}).map("town {}".format)
    model = LearnSPN(n_jobs=1).fit(table)
    plot.distribution(model, "town", table.replace("town 1", "new"), ax=ax)
    assert texts(ax.get_yticklabels())[14:] == ["(86 others)"]
    assert line(ax)[0].sum() == pytest.approx(1)
    assert sum(bar.get_width() for bar in ax.patches) == pytest.approx(1)


def test_pooled_levels_take_neither_all_the_dots_nor_all_the_shades(rng):
    towns = pd.Series(rng.integers(300, size=3000)).map("town {}".format)
    table = pd.DataFrame({"town": towns, "x": rng.normal(size=3000), "odd": towns.index % 2})
    model, (first, second) = LearnSPN(n_jobs=1).fit(table), Figure().subplots(2)
    plot.pair(model, "x", "town", table, ax=first)
    n_dots = np.bincount(first.collections[-1].get_offsets()[:, 1].round().astype(int))
    assert (
        n_dots[:-1].tolist() == towns.value_counts()[texts(first.get_yticklabels())[:-1]].tolist()
    )
    mesh = plot.pair(model, "odd", "town", ax=second).collections[0]
    assert mesh.get_array().mask[-1].all() and mesh.norm(mesh.get_array()).max() > 0.5


def test_a_log_scale_on_a_grid_adds_no_bumps(ax):
    table = pd.DataFrame({"price": np.exp(1.3 * ndtri(np.linspace(0, 1, 20_000)[1:-1])).round(2)})
    plot.distribution(LearnSPN(n_jobs=1).fit(table[::100]), "price", table, ax=ax)
    heights = ax.patches[0].get_data().values
    assert ax.get_xscale() == "asinh" and abs(np.diff(heights)).sum() < 2.05 * heights.max()


def test_without_axes_a_new_figure_is_made(model):
    pyplot.switch_backend("agg")
    ax = plot.distribution(model, "weight")
    assert ax.figure is pyplot.gcf()
    pyplot.close(ax.figure)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: plot.distribution(m, "wieght"), "Did you mean 'weight'"),
        (lambda m: plot.distribution(m, "customer"), "set aside"),
        (lambda m: plot.distribution(m, "tip", by="weight"), "by must be"),
        (lambda m: plot.distribution(m, "tip", bins=0), "bins must be"),
        (lambda m: plot.distribution(m, "tip", ax=[1]), "ax must be"),
        (lambda m: plot.distribution(m, "shop", given={"tip": Between(-2, -1)}), "impossible"),
        (lambda m: plot.pair(m, "tip", "tip"), "two columns"),
        (lambda m: plot.dependence(m, []), "column"),
        (lambda m: plot.dependence(BayesianSPN()), "not fitted"),
        (lambda m: plot.structure(SPNClassifier()), "a density model"),
        (lambda m: plot.bands(m, "tip", None), "a DSMGPRegressor"),
    ],
)
def test_bad_requests_are_refused(model, call, message):
    with pytest.raises(SumprodError, match=message):
        call(model)


def test_matplotlib_is_imported_only_to_draw(model, monkeypatch):
    code = "import sumprod, sys; sumprod.plot, sumprod.write_report; print(*sys.modules)"
    assert b"matplotlib" not in subprocess.check_output([sys.executable, "-c", code])
    for name in [name for name in sys.modules if name.startswith("matplotlib")]:
        monkeypatch.setitem(sys.modules, name, None)
    with pytest.raises(SumprodError, match=r'pip install "sumprod\[plot\]"'):
        plot.distribution(model, "shop")
