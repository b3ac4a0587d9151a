"""The estimator against exact GPs, on one expert and on every induced tree."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax
from scipy.stats import norm

from sumprod.gp.covariance import KERNELS, Covariance
from sumprod.gp.sites import merge
from sumprod.gp.structure import Shape, build
from sumprod.gp.tuning import Pilot, overlaps
from tests.gp.dense import differences, exact_gp, induced_trees, inside, reference_kernel

PLAIN = {"weights": "posterior", "local_scale": False, "derive_inputs": False}


def kernels_of(model):
    return [
        reference_kernel(row.kernel, row.iloc[3:].to_numpy(float), row.signal**2, row.noise**2)
        for _, row in model.covariances_.iterrows()
    ]


@pytest.mark.parametrize("kernel", KERNELS)
def test_one_expert_is_scikit_learns_gp(kernel, waves, fit):
    (X, y), (new, truth) = waves(90), waves(30, seed=1)
    y, truth = 5 + 3 * y, 5 + 3 * truth
    model = fit(X, y, kernel=kernel, expert_size=90, **PLAIN)
    exact = exact_gp(*kernels_of(model), (X - X.mean(0)) / X.std(0), y - y.mean())
    mean, std = exact.predict((new - X.mean(0)) / X.std(0), return_std=True)
    law = norm(mean + y.mean(), std)
    assert_allclose(model.predict(new, return_std=True), [law.mean(), std], rtol=0, atol=1e-8)
    assert_allclose(model.log_predictive_density(new, truth), law.logpdf(truth), rtol=0, atol=1e-8)
    assert_allclose(model.predict_quantiles(new, 0.9), law.ppf(0.9), rtol=0, atol=1e-8)
    assert abs(model.log_marginal_likelihood_ - exact.log_marginal_likelihood_value_) < 1e-8
    # The optimiser has found scikit-learn's optimum, but for the weak prior.
    best = minimize(
        lambda logs: -exact.log_marginal_likelihood(logs), exact.kernel_.theta, tol=0.05
    )
    assert model.log_marginal_likelihood_ > -best.fun - 1.5


@pytest.mark.parametrize("weights", ["posterior", "uniform", "precision"])
def test_evidence_and_predictions_are_sums_over_induced_trees(weights, waves, fit):
    (X, y), (new, truth) = waves(26, noise=0.5), waves(12, seed=1)
    shape = {"n_sum_children": 2, "depth": 2, "expert_size": 9, "weights": weights}
    model = fit(X, y, kernel=["se", "matern12"], **PLAIN | shape)
    structure, kernels = model._fitted.fits[0].committee.structure, kernels_of(model)
    inputs, new_inputs = ((rows - X.mean(0)) / X.std(0) for rows in (X, new))

    trees, exact = induced_trees(structure), {}
    log_priors, log_evidence = np.log([prior for prior, _ in trees]), np.zeros(len(trees))
    means, stds = np.zeros((2, len(trees), len(new)))
    for tree, (_, experts) in enumerate(trees):
        for node, box in experts:
            if node not in exact:
                kernel, rows = kernels[int(node >= structure.children[0][1])], inside(box, inputs)
                gp = exact_gp(kernel, inputs[rows], y[rows] - y.mean())
                exact[node] = gp.log_marginal_likelihood_value_, *gp.predict(new_inputs, True)
            rows, (value, mean, std) = inside(box, new_inputs), exact[node]
            log_evidence[tree] += value
            means[tree, rows], stds[tree, rows] = y.mean() + mean[rows], std[rows]
    logits = (log_priors + (weights == "posterior") * log_evidence)[:, None]
    shares = softmax(logits - 2 * (weights == "precision") * np.log(stds), axis=0)
    mean = (shares * means).sum(axis=0)
    std = np.sqrt((shares * (means**2 + stds**2)).sum(axis=0) - mean**2)

    assert len(trees) >= 10 and np.sort(shares, axis=0)[-2].min() > 0.01
    assert_allclose(model.log_marginal_likelihood_, logsumexp(log_priors + log_evidence))
    assert_allclose(model.predict(new, return_std=True), [mean, std], atol=1e-9)
    density = (shares * norm.pdf(truth, means, stds)).sum(axis=0)
    assert_allclose(model.log_predictive_density(new, truth), np.log(density), atol=1e-9)
    for level, quantile in zip(
        [0.01, 0.7], model.predict_quantiles(new, [0.01, 0.7]).T, strict=True
    ):
        assert_allclose((shares * norm.cdf(quantile, means, stds)).sum(axis=0), level)


def test_the_gradient_of_a_deep_model_matches_finite_differences(waves, rng):
    sites, _ = merge(*waves(40, noise=0.5))
    structure = build(sites.inputs, [(np.ones(2), Shape(3, 2, 9, 2))], rng)
    pilot = Pilot(structure, dict(enumerate(map(sites.take, structure.members(sites.inputs)))))
    covariance = Covariance(1, True, True, np.log([1.0, 0.5, 0.3, 0.6, 0.9]))
    expected = differences(lambda logs: pilot.objective(covariance.at(logs))[0], covariance.logs)
    assert_allclose(pilot.objective(covariance)[1], expected, rtol=1e-6)
    assert_allclose(pilot.n_rows, 40)


def test_overlaps_are_shares_of_rows():
    members = [np.array([0, 1]), np.array([1, 2, 3]), np.array([4])]
    found = overlaps(members, np.array([1.0, 3, 1, 2, 5])).toarray()
    assert_allclose(found, [[1, 3 / 4, 0], [3 / 6, 1, 0], [0, 0, 1]])


def test_fine_tuning_follows_noise_that_varies(fit, rng):
    x = rng.uniform(0, 6, 300)
    y, new = np.sin(x) + rng.normal(size=300) * np.where(x < 3, 0.03, 0.5), [[1.0], [5.0]]
    settings = {"kernel": "se", "expert_size": 50, "n_sum_children": 2, **PLAIN}
    _, shared = fit(x[:, None], y, **settings).predict(new, return_std=True)
    _, tuned = fit(x[:, None], y, fine_tune=True, **settings).predict(new, return_std=True)
    assert_allclose(shared, 0.36, rtol=0.25)
    assert_allclose(tuned, [0.03, 0.5], rtol=0.35)


def test_functions_have_the_exact_posterior_covariance(waves, fit):
    X, y = waves(30, 1)
    model, new = fit(X, y, kernel="matern52", **PLAIN), np.array([[0.0], [0.2], [0.2], [2.5]])
    exact = exact_gp(*kernels_of(model), (X - X.mean()) / X.std(), y - y.mean())
    mean, covariance = exact.predict((new - X.mean()) / X.std(), return_cov=True)
    covariance -= np.eye(4) * model.covariances_["noise"].item() ** 2
    draws, std = model.sample_functions(new, 4000, random_state=0), np.sqrt(covariance.diagonal())
    assert_allclose((draws.mean(axis=1) - y.mean() - mean) / std, 0, atol=0.07)
    assert_allclose((np.cov(draws) - covariance) / np.outer(std, std), 0, atol=0.09)
