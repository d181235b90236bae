"""scikit-learn selectors on arrays."""
