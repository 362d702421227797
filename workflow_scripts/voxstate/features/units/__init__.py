"""Speech units that are learned without labels."""
