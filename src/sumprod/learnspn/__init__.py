"""LearnSPN: part the columns where they are independent, and else the rows (Trapp 2020, 3.5)."""
