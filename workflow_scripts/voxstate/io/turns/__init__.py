"""Readers for turn files, one module per format. `reading.read_turns` is the entry point."""
