"""The scikit-learn face: tables in, tables out."""
