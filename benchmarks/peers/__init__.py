"""Other libraries, one a file. These modules run in the peers' environment, without sumprod.

Tables arrive as `cells`, a float matrix with NaN for gaps and codes for levels, and `n_levels`,
which is 0 for a column of numbers.
"""

SEED = 0
THREADS = 2
