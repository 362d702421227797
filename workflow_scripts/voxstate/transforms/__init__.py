"""Fitted transforms of feature matrices."""
