"""The Bayesian sum-product network and its Gibbs sampler."""
