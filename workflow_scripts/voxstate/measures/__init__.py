"""Standard voice and speech measures in clinical units."""
