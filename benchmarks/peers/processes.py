"""GPyTorch's sparse variational GP and GPBoost's Vecchia approximation, on one thread.

Each fits one standardised target, and returns its predictive means and variances, and the CPU
seconds that it took.
"""

import time
from importlib.metadata import version

import gpboost
import gpytorch
import numpy as np
import torch

from benchmarks.peers import SEED

VERSION = f"GPyTorch {version('gpytorch')}, GPBoost {version('gpboost')}"
INDUCING_POINTS, BATCH_ROWS = 500, 512
NEIGHBOURS = 20
Prediction = tuple[np.ndarray, np.ndarray, float]


class _Sparse(gpytorch.models.ApproximateGP):
    def __init__(self, points: torch.Tensor) -> None:
        posterior = gpytorch.variational.NaturalVariationalDistribution(len(points))
        super().__init__(gpytorch.variational.VariationalStrategy(self, points, posterior))
        matern = gpytorch.kernels.MaternKernel(1.5, ard_num_dims=points.shape[1])
        matern.lengthscale = points.shape[1] ** 0.5
        self.level = gpytorch.means.ConstantMean()
        self.kernel = gpytorch.kernels.ScaleKernel(matern)

    def forward(self, x: torch.Tensor) -> gpytorch.distributions.MultivariateNormal:
        return gpytorch.distributions.MultivariateNormal(self.level(x), self.kernel(x))


def svgp(inputs: np.ndarray, targets: np.ndarray, new: np.ndarray, steps: int) -> Prediction:
    """Natural gradients for the posterior and Adam for the rest, with steps that fall to 0."""
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(SEED)
    begun = time.process_time()
    x, y, x_new = (torch.tensor(array, dtype=torch.float32) for array in (inputs, targets, new))
    distinct = x[:20_000].unique(dim=0)
    model = _Sparse(distinct[torch.randperm(len(distinct))[:INDUCING_POINTS]])
    likelihood = gpytorch.likelihoods.GaussianLikelihood()
    likelihood.noise = 0.1
    bound = gpytorch.mlls.VariationalELBO(likelihood, model, len(y))
    optimisers = (
        gpytorch.optim.NGD(model.variational_parameters(), len(y), 0.2),
        torch.optim.Adam([*model.hyperparameters(), *likelihood.parameters()], 0.05),
    )
    schedules = [torch.optim.lr_scheduler.CosineAnnealingLR(one, steps) for one in optimisers]
    for _ in range(steps):
        rows = torch.randint(len(y), (BATCH_ROWS,))
        (-bound(model(x[rows]), y[rows])).backward()
        for optimiser, schedule in zip(optimisers, schedules, strict=True):
            optimiser.step()
            optimiser.zero_grad()
            schedule.step()
    model.eval()
    likelihood.eval()
    with torch.no_grad():
        found = (likelihood(model(block)) for block in x_new.split(1024))
        moments = torch.cat([torch.stack([one.mean, one.variance]) for one in found], dim=1)
    return *moments.double().numpy(), time.process_time() - begun


def vecchia(
    inputs: np.ndarray, targets: np.ndarray, new: np.ndarray, n_tuned: int, steps: int
) -> Prediction:
    """Learn hyperparameters on the first `n_tuned` rows, and predict from all of them."""
    begun = time.process_time()
    varies = inputs[:n_tuned].std(axis=0) > 0
    # GPBoost misreads a strided vector, without an error.
    inputs, new, targets = inputs[:, varies], new[:, varies], np.ascontiguousarray(targets)
    start = np.r_[0.1, 1.0, np.full(varies.sum(), np.sqrt(varies.sum()))]

    def model(rows: np.ndarray) -> gpboost.GPModel:
        return gpboost.GPModel(
            gp_coords=rows,
            cov_function="matern_ard",
            cov_fct_shape=1.5,
            gp_approx="vecchia",
            num_neighbors=NEIGHBOURS,
            num_parallel_threads=1,
            seed=SEED,
        )

    tuned = model(inputs[:n_tuned])
    tuned.fit(targets[:n_tuned], params={"maxit": steps, "init_cov_pars": start})
    whole = tuned if len(inputs) <= n_tuned else model(inputs)
    found = whole.predict(
        y=targets,
        gp_coords_pred=new,
        cov_pars=np.ravel(tuned.get_cov_pars(std_err=False, format_pandas=False)),
        predict_var=True,
        predict_response=True,
    )
    return found["mu"], found["var"], time.process_time() - begun
