from sumprod import SPN

MODELS = {
    "SPN": lambda **settings: SPN(**{"n_states": 6, "random_state": 0, "n_jobs": 1} | settings)
}
