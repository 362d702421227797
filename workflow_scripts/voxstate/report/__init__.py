"""HTML reports, their figures, the model card and the terminal summary."""
