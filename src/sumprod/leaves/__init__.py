"""Leaf families, and how each column is put to them."""
