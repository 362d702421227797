"""The implementations of the `voxstate` subcommands."""
