"""Saved models: building, serialization, and scoring of new recordings."""
