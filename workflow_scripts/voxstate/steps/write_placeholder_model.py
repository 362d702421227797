"""Write a model directory that says why its system cannot score a single recording."""

from voxstate.inference.serialization import serialize_placeholder_model
from voxstate.storage import FileBundle


def run_step(name: str, transductive_steps: list[str]) -> FileBundle:
    """Return the files for the system `name`, which give its `transductive_steps` as the reason."""
    return FileBundle(serialize_placeholder_model(name, transductive_steps))
