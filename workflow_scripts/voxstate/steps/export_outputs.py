"""Copy the files in artifacts to their stable paths under the output directory."""

from pathlib import Path

from voxstate.inference.backup import back_up_model
from voxstate.storage import load_field, read_json, write_bytes


def run_step(
    sources: list[Path],
    output_directory: str,
    relative_paths: dict[str, str],
    record_directory: str,
) -> list[str]:
    """Write each file of `sources` that `relative_paths` names under `output_directory`.

    Returns the export record: the paths written. The earlier record in `record_directory` is
    removed, and so are the files that only it lists.
    """
    files: dict[str, bytes] = {}
    for source in sources:
        if source.suffix == ".npz":
            files |= load_field(source, "files")
        else:
            files[source.name] = source.read_bytes()
    if "model.json" in relative_paths:
        model_directory = Path(output_directory, relative_paths["model.json"]).parent
        back_up_model(model_directory, files["model.json"])
        (model_directory / "arrays.npz").unlink(missing_ok=True)  # a placeholder has none
    for record_path in Path(record_directory).glob("*.json"):
        for path in set(read_json(record_path)) - set(relative_paths.values()):
            Path(output_directory, path).unlink(missing_ok=True)
        record_path.unlink()
    for name, path in relative_paths.items():
        write_bytes(Path(output_directory, path), files[name])
    return list(relative_paths.values())
