"""A model on disk: model.json for the structure, and arrays.npz for the numbers."""

import hashlib
import io
import json
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from voxstate.core.errors import InputError
from voxstate.features.registry import get_extractor_class
from voxstate.inference.migrations import MIGRATIONS
from voxstate.inference.model import Model
from voxstate.inference.model_limits import check_arrays, read_header
from voxstate.storage import pack_value, unpack_value

# The format consists of the type tags and fields of the dataclasses that `Model` reaches, and of
# the features that it computes. A change to either needs a new version and an entry in MIGRATIONS.
FORMAT_VERSION = 7
_DAMAGE_ERRORS = (
    *(OSError, EOFError, zipfile.BadZipFile, zlib.error),  # from the files
    *(ValueError, LookupError, TypeError, AttributeError),  # from their structure
)


def _encode_header(**content: Any) -> bytes:
    return json.dumps({"format_version": FORMAT_VERSION, **content}, indent=1).encode()


def serialize_model(model: Model, study_identity: str) -> dict[str, bytes]:
    """Return the files of `model` by name.

    `study_identity` is a digest that distinguishes its study from others with the same `out`.
    """
    arrays: dict[str, Any] = {}
    tree = pack_value(model, arrays, require_tags=True)
    npz_buffer = io.BytesIO()
    np.savez(npz_buffer, allow_pickle=False, **arrays)
    header = _encode_header(
        study=study_identity,
        holds_training_vectors=model.contains_training_vectors,
        arrays_sha256=hashlib.sha256(npz_buffer.getbuffer()).hexdigest(),
        model=tree,
    )
    return {"model.json": header, "arrays.npz": npz_buffer.getvalue()}


def serialize_placeholder_model(system: str, transductive_steps: list[str]) -> dict[str, bytes]:
    """Return files that say why `system`, with its `transductive_steps`, has no saved model."""
    reason = (
        f"The system '{system}' cannot score a single recording, because it "
        f"{' and '.join(transductive_steps)}. "
        "To score a batch with it, add the recordings to the study's manifest without labels. "
        "For a model to keep, run a system that is not transductive, such as 'default'."
    )
    return {
        "model.json": _encode_header(refusal=reason),
        "README.md": f"# {system}\n\n{reason}\n".encode(),
    }


def read_model(directory: Path) -> Model:
    """Return the model in `directory`, migrated to the current format, or raise InputError."""
    header_path = directory / "model.json"
    if not header_path.is_file():
        raise InputError(
            f"{directory} is not a directory with a model.json. Give a model directory such as "
            "results/models/default."
        )
    try:
        header = read_header(header_path)
        if header["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{directory} has format version {header['format_version']}, and this voxstate "
                f"reads up to {FORMAT_VERSION}. Upgrade voxstate."
            )
        if "refusal" in header:
            raise InputError(header["refusal"])
        return _unpack_model(header, directory / "arrays.npz")
    except MemoryError:
        raise InputError(
            f"The model in {directory} does not fit in the available memory."
        ) from None
    except _DAMAGE_ERRORS as error:
        raise InputError(f"The model in {directory} is damaged ({error}). Copy it again.") from None


def _unpack_model(header: dict[str, Any], arrays_path: Path) -> Model:
    check_arrays(arrays_path)
    with arrays_path.open("rb") as file:
        if hashlib.file_digest(file, "sha256").hexdigest() != header["arrays_sha256"]:
            raise ValueError("arrays.npz does not have the SHA-256 digest in model.json")
    tree = header["model"]
    for version in range(header["format_version"], FORMAT_VERSION):
        MIGRATIONS[version](tree)
    # `fitted_states` is annotated with Any, so its classes come from the extractors.
    pipeline_fields = tree["fields"]["feature_pipeline"]["fields"]
    extractor_names = pipeline_fields["fitted_states"]["items"]
    state_types = [get_extractor_class(name).output_type for name in extractor_names]
    with np.load(arrays_path) as arrays:
        return unpack_value(tree, arrays, Model, state_types)
