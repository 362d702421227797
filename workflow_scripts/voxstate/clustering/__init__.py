"""Speaker clustering, and averaging of scores within clusters."""
