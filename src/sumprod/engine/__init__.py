"""Compiled passes over tiles of rows, and the map over blocks."""
