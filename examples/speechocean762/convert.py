"""Write a manifest for speechocean762 as published (OpenSLR 101; Zhang et al., 2021; CC BY 4.0).

    python examples/speechocean762/convert.py corpora/speechocean762

writes manifest.csv to that directory. Every fifth speaker of the official training set becomes dev.
"""

import json
import sys
from pathlib import Path

from voxstate.io.kaldi import read_kaldi_directory
from voxstate.io.writing import encode_csv

COLUMNS = ["id", "path", "speaker", "split", "prosodic", "age", "gender"]


def write_manifest(corpus_directory: Path) -> None:
    """Write manifest.csv in `corpus_directory`. Raise FileExistsError if it exists."""
    scores_by_id = json.loads((corpus_directory / "resource" / "scores.json").read_bytes())
    manifest_rows = []
    for split in ("train", "test"):
        table = read_kaldi_directory(corpus_directory / split)
        rows = [dict(zip(table.header, cells, strict=True)) for _, cells in table.iter_rows()]
        dev_speakers = sorted({row["speaker"] for row in rows})[2::5] if split == "train" else []
        for row in rows:
            row["path"] = row["path"].removeprefix("../")  # relative to corpus_directory
            row["split"] = "dev" if row["speaker"] in dev_speakers else split
            row["prosodic"] = scores_by_id[row["id"]]["prosodic"]
            manifest_rows.append([row[column] for column in COLUMNS])
    with (corpus_directory / "manifest.csv").open("xb") as file:
        file.write(encode_csv(COLUMNS, manifest_rows))


if __name__ == "__main__":
    write_manifest(Path(sys.argv[1]))
