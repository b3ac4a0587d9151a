from sumprod import InfiniteGMM, InfiniteSPT

BRIEF = {"n_chains": 1, "n_sweeps": 6, "n_draws": 3, "random_state": 0, "n_jobs": 1}
MODELS = {
    "InfiniteSPT": lambda **settings: InfiniteSPT(**BRIEF | settings),
    "InfiniteGMM": lambda **settings: InfiniteGMM(**BRIEF | settings),
}
