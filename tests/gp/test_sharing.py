import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sumprod.gp import lapack, sharing
from sumprod.gp.committee import Committee
from sumprod.gp.covariance import Covariance
from sumprod.gp.sites import merge
from sumprod.gp.structure import Shape, build
from sumprod.queries.rows import Runner
from tests.gp.dense import reference_kernel

COVARIANCE = Covariance(3, False, False, np.log([1.0, 0.01, 1.0, 0.5]))


@pytest.mark.parametrize(("start", "size"), [(0, 150), (0, 70), (1, 149), (20, 130), (9, 3)])
def test_shared_factors_equal_direct_ones(start, size, waves):
    sites, _ = merge(*waves(150, 1))
    (expert,) = sharing.family(COVARIANCE, sites, [(start, size)])
    matrix = reference_kernel("se", 0.5, 1, 0.01)(sites.inputs[start : start + size])
    assert_allclose(expert.factor[:, :size], np.linalg.cholesky(matrix), atol=1e-11)


def test_sharing_saves_factorisations_and_changes_no_answer(waves, rng, monkeypatch):
    sites, _ = merge(*waves(400, 1))
    structure = build(sites.inputs, [(np.ones(1), Shape(12, 2, 100, 1))], rng)
    shared, direct = (Committee(sites, structure, [COVARIANCE], structure.branch, 0) for _ in "ab")
    direct.shared = sharing.unshared(len(structure.experts))
    calls, factorise, new = [], lapack.factorise, waves(200, 1, seed=1)[0]
    monkeypatch.setattr(lapack, "factorise", lambda matrix: calls.append(factorise(matrix)))
    _, found = shared.predict(new, Runner())
    borrows = shared.shared.donor != direct.shared.donor
    assert len(calls) == (~borrows).sum() < 0.7 * len(borrows)
    assert {start > 0 for start in shared.shared.start[borrows]} == {False, True}
    assert_allclose(found, direct.predict(new, Runner())[1], atol=1e-10)


def test_experts_with_different_covariances_share_nothing():
    members = [np.arange(10), np.arange(8), np.arange(8), np.array([0, 1, 3])]
    assert_array_equal(sharing.plan(members, np.array([0, 0, 1, 0])).donor, [0, 0, 2, 3])
