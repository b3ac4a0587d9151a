"""Circuits as layers in flat arrays, and the region graphs they are compiled from."""
