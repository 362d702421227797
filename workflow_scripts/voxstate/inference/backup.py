"""A saved model is backed up before anything but its own study's next model replaces it."""

import hashlib
import json
import logging
import os
import re
import shutil
from pathlib import Path

MAX_TARGET_LENGTH = 40


def back_up_model(model_directory: Path, new_header: bytes) -> None:
    """Copy `model_directory` to a sibling directory, unless `new_header` is of the same study.

    `new_header` is the model.json that will be written there. That of a placeholder has no study.
    """
    try:
        content = (model_directory / "model.json").read_bytes()
        header = json.loads(content)
        target = header["model"]["fields"]["target"]
    except OSError, ValueError, KeyError, TypeError:  # no model, or only a placeholder
        return
    new_study = json.loads(new_header).get("study")
    target_label = re.sub(r"\W+", "_", target)[:MAX_TARGET_LENGTH]
    digest = hashlib.sha256(content).hexdigest()[:8]
    backup_directory = model_directory.with_name(f"{model_directory.name}.{target_label}.{digest}")
    if new_study is not None and header.get("study") == new_study:
        return
    if not backup_directory.exists():
        partial_directory = backup_directory.with_name(f"{backup_directory.name}.partial")
        shutil.copytree(model_directory, partial_directory, dirs_exist_ok=True)
        os.replace(partial_directory, backup_directory)
    if new_study is None:
        cause = "is replaced by a placeholder, as its system is now transductive"
    else:
        cause = f"was another study's model, of {target}"
    logging.getLogger("voxstate").warning(
        f"{model_directory} {cause}. It is kept as {backup_directory}."
    )
