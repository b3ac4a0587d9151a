"""One HTML page that tells an analyst what a model found in a table."""
