"""Validation of a study's input: errors that stop the run, and warnings."""
