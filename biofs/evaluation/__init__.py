"""Nested cross-validation, permutations and stability, for any selector."""
