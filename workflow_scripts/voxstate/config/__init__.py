"""The study file: its schema, its defaults and the systems that it defines."""
