from sumprod import LearnSPN

FIXED = {"random_state": 0, "n_jobs": 1}
MODELS = {"LearnSPN": lambda **settings: LearnSPN(**FIXED | settings)}
