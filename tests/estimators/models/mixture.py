from sumprod import InfiniteSPNMixture

QUICK = {"effort": 0.1, "random_state": 0, "n_jobs": 1}
MODELS = {"InfiniteSPNMixture": lambda **settings: InfiniteSPNMixture(**QUICK | settings)}
