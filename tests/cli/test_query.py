import pytest
from numpy.testing import assert_allclose

from sumprod import Between, Not
from sumprod.cli.syntax import Clause, parse


@pytest.mark.parametrize(
    ("source", "clause"),
    [
        ("x>=-1.5e3", Clause("x", ">=", ("-1.5e3",))),
        ("x <> a", Clause("x", "=", ("a",), True)),
        ("home town == Isle of Man", Clause("home town", "=", ("Isle of Man",))),
        ("'Mass (g)' < 3", Clause("Mass (g)", "<", ("3",))),
        ("name = O'Brien", Clause("name", "=", ("O'Brien",))),
        ("name = 'it''s this and that'", Clause("name", "=", ("it's this and that",))),
        ("state NOT IN (OR, IN, 'a,b')", Clause("state", "in", ("OR", "IN", "a,b"), True)),
        ("t between 2024-01-01 9:30 and 5", Clause("t", "between", ("2024-01-01 9:30", "5"))),
        ("x is not missing", Clause("x", "missing", (), True)),
    ],
)
def test_clauses(source, clause):
    assert parse(source) == [clause]


@pytest.mark.parametrize(
    ("source", "event"),
    [
        ("body_mass_g > 4000", {"body_mass_g": Between(4001, None)}),
        ("body_mass_g < 4000", {"body_mass_g": Between(None, 3999)}),
        ("body_mass_g > 3000 and body_mass_g <= 4000", {"body_mass_g": Between(3001, 4000)}),
        ("bill_depth_mm not between 15 and 18.5", {"bill_depth_mm": Not(Between(15, 18.5))}),
        ("3000 < body_mass_g <= 4000", {"body_mass_g": Between(3001, 4000)}),
        ("island in (Biscoe, Dream) and island != Dream", {"island": "Biscoe"}),
        (
            "island not in (Biscoe) and sex = male",
            {"island": {"Dream", "Torgersen"}, "sex": "male"},
        ),
        ("year >= 2008 and year = 2008", {"year": 2008}),
    ],
)
def test_a_question_means_what_python_would_ask(cli, model_file, model, source, event):
    answer = cli("query", model_file, source).table()
    assert_allclose(answer.probability, model.probability(event))


def test_conditions_that_exclude_each_other_have_no_probability(cli, model_file):
    assert cli("query", model_file, "year < 2008 and year > 2008").table().probability[0] == 0
    for given in ("sex = male and sex = female", "sex is missing and sex = male"):
        assert cli("query", model_file, "species", "--given", given).error()


def test_given_and_interval(cli, model_file, model):
    flags = ("--given", "sex = female and year is missing", "--interval", "0.9")
    outcome = cli("query", model_file, "body_mass_g >= 4000", *flags)
    assert "'year', so this condition changes nothing" in outcome.err
    answer = outcome.table()
    expected = model.probability({"body_mass_g": Between(4000)}, {"sex": "female"}, interval=0.9)
    assert list(answer) == ["probability", "lower", "upper"]
    assert_allclose(answer.iloc[0], expected)


def test_a_given_value_stays_a_value_among_other_conditions(cli, fit_text):
    model, _ = fit_text(["x,y", *(f"{row**0.5},{row // 30}" for row in range(60))])
    alone = cli("query", model, "y", "--given", "x = 2.5")
    assert cli("query", model, "y", "--given", "x = 2.5 and x > 0").out == alone.out != ""


def test_a_bare_name_gives_its_distribution(cli, model_file, model):
    levels = cli("query", model_file, "species", "--interval", "0.8").table(index_col="level")
    assert_allclose(levels.probability, model.distribution("species").probabilities().nlargest(3))
    assert levels.probability.between(levels.lower, levels.upper).all()
    summary = cli("query", model_file, "body_mass_g", "--given", "sex = male").table(index_col=0)
    mass = model.distribution("body_mass_g", {"sex": "male"})
    assert_allclose(summary.value[["mean", "95%"]], [mass.mean(), mass.quantile(0.95)])


def test_gaps_have_a_probability_once_they_are_modelled(cli, fit_text):
    rows = [f"{'' if row % 4 == 0 else row / 2},{row % 2}" for row in range(60)]
    model, _ = fit_text(["x,y", *rows], "--model-missing")
    missing, present = (
        cli("query", model, f"x is {word}").table().probability[0]
        for word in ("missing", "not missing")
    )
    assert missing == pytest.approx(0.25, abs=0.1) and missing + present == pytest.approx(1)
    assert "to --given" in cli("query", model, "x > 3 and x is not missing").error()


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("", "Expected a column"),
        ("specis", "Did you mean 'species'?"),
        ("species = Gento", "Did you mean 'Gentoo'?"),
        ("species > Adelie", "no order"),
        ("year >", "Expected a value at the end"),
        ("year > 4,000", "Expected 'and' at ',000'"),
        ("year = soon", "takes a number"),
        ("year = 2007 or year = 2008", "'x in (a, b)'"),
        ("year between 2009 and 2007", "lower end first"),
        ("island in (Dream", "Expected ')'"),
        ("island = 'Dream", "not closed"),
        ("sex is missing", "--model-missing"),
        ("sex is missing and sex = male", "--model-missing"),
        ("sex = ''", "write 'is missing'"),
        ("body_mass_g in (4,000)", "comma between digits"),
        ("bill_depth_mm in (17,5, 18,5)", "comma between digits"),
        ("body_mass_g in (100 200)", "not one number"),
        ("2007 < year > 2009", "Expected 'and'"),
        pytest.param("(" * 50_000 + "year = 1" + ")" * 50_000, "Expected a column", id="deep"),
        pytest.param("x" * 100_000 + " = 1", "Choose from", id="long"),
        ("__import__('os').getcwd()", "Expected"),
    ],
)
def test_a_bad_question_names_its_fault(cli, model_file, source, cause):
    line = cli("query", model_file, source).error()
    assert cause in line and len(line) < 1100
