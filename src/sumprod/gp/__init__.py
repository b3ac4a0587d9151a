"""Deep structured mixtures of Gaussian processes (Trapp 2020, chapter 6)."""
