from sumprod import RandomSPN

QUICK = {"n_repetitions": 3, "n_sums": 5, "n_leaves": 6, "random_state": 0, "n_jobs": 1}
MODELS = {"RandomSPN": lambda **settings: RandomSPN(**QUICK | settings)}
