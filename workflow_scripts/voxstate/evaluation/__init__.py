"""Metrics, confidence intervals, significance tests and confound analysis."""
