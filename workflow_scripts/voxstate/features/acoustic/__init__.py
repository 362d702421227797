"""The named acoustic features."""
