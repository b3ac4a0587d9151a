"""Benchmarks of regression by Gaussian-process experts. Times are CPU seconds on one thread."""
