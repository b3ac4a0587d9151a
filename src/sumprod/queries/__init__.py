"""Exact queries, written once over a circuit."""
