"""Job entry points. Each module's `run_step` loads its inputs, calls the library and returns.

Parameters of type `Path` or `list[Path]` are the rule's inputs, and the others are its settings.
The job runner saves the result.
"""
