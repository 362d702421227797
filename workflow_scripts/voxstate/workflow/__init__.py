"""The plan of a study: its job graph, cache keys and exports, and the interface to the rules."""
