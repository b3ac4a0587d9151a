from sumprod import SPN

MODELS = {
    "SPN": lambda **settings: SPN(**{"n_leaves": 6, "random_state": 0, "n_jobs": 1} | settings)
}
