from sumprod import BayesianSPN, RandomSPN

QUICK = {"effort": 0.1, "random_state": 0, "n_jobs": 1}
MODELS = {
    "BayesianSPN": lambda **settings: BayesianSPN(**QUICK | settings),
    "BayesianSPN-regions": lambda **settings: BayesianSPN("regions", **QUICK | settings),
}
MODELS["BayesianSPN-given"] = lambda **settings: BayesianSPN(
    RandomSPN(1, n_repetitions=2, n_leaves=6, random_state=0, n_jobs=1), **QUICK | settings
)
