"""Feature extractors, fitted or not. `registry` lists them by name."""
