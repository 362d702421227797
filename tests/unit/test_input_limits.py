"""Study files, workbooks and saved models past a limit get a one-line refusal."""

import hashlib
import io
import json
import shutil
import zipfile

import numpy as np
import openpyxl
import pytest

from helpers.studies import REPOSITORY_ROOT
from voxstate.config.loading import read_study_file
from voxstate.core.errors import InputError
from voxstate.inference.serialization import read_model
from voxstate.io.reading import TableOptions, read_table


def assert_refused(expected_text, function, *arguments):
    with pytest.raises(InputError, match=expected_text) as error_info:
        function(*arguments)
    assert "\n" not in str(error_info.value)
    assert len(str(error_info.value)) < 400


def chain_aliases(template, count):
    """Return YAML with `count` anchors, each of which is `template` filled with the one before."""
    lines = [f"a{i}: &a{i} {template.replace('@', f'*a{i - 1}')}" for i in range(1, count)]
    return "\n".join(["a0: &a0 {x: 1}", *lines])


STUDY_TEXTS = {
    "aliases": (chain_aliases("[@, @, @, @, @, @, @, @, @]", 12), "aliases expanded"),
    "merges": (chain_aliases("{<<: [@, @, @, @, @, @, @, @, @]}", 9), "aliases expanded"),
    "long_alias": (f"a: &a {'x' * 10_000}\nb: [{'*a, ' * 99}]", "aliases expanded"),
    "deep": ("a: " + "[" * 3000 + "]" * 3000, "nested deeper"),
    "deep_aliases": (chain_aliases("[@]", 30), "nested deeper"),
    "cycle": ("a: &a {b: *a}", "nested deeper"),
    "large": ("#" * 600_000, "larger than"),
    "invalid_date": ("a: 2024-13-01", "not valid YAML"),
    "nested_duplicate": ("sheets:\n  a: x\n  a: y", "'sheets.a' twice"),
}


@pytest.mark.parametrize("name", STUDY_TEXTS)
def test_read_study_file_refuses(tmp_path, name):
    text, expected_text = STUDY_TEXTS[name]
    (tmp_path / "study.yaml").write_text(text)
    assert_refused(expected_text, read_study_file, tmp_path / "study.yaml")


def test_read_study_file_accepts_ordinary_aliases(tmp_path):
    (tmp_path / "study.yaml").write_text("a: &a {x: 1, y: 2}\nb: {<<: *a, y: 3}")
    assert read_study_file(tmp_path / "study.yaml")["b"] == {"x": 1, "y": 3}


def write_workbook(path, stray_cell="B2"):
    workbook = openpyxl.Workbook()
    workbook.active.append(["speaker", "score"])
    workbook.active[stray_cell] = "x"
    workbook.save(path)


def append_member(path, declared_size):
    """Add a small member to the archive `path`, whose directory entry has `declared_size`."""
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("padding.npy", bytes(1000))
        archive.getinfo("padding.npy").file_size = declared_size


@pytest.mark.parametrize("stray_cell", ["XFD620", "XFD6000", "XFD1048576"])
def test_read_table_refuses_distant_cell(tmp_path, stray_cell):
    write_workbook(tmp_path / "m.xlsx", stray_cell)
    assert_refused("stray cell", read_table, tmp_path / "m.xlsx", [], [], TableOptions())


@pytest.mark.parametrize(
    ("declared_size", "expected_text"), [(4 * 10**9, "unpacks to 4,000 MB"), (10, "damaged")]
)
def test_read_table_checks_unpacked_size(tmp_path, declared_size, expected_text):
    write_workbook(tmp_path / "m.xlsx")
    append_member(tmp_path / "m.xlsx", declared_size)
    assert_refused(expected_text, read_table, tmp_path / "m.xlsx", [], [], TableOptions())


@pytest.fixture
def model_directory(tmp_path):
    """A copy of a stored model."""
    arrays_path = max((REPOSITORY_ROOT / "tests/fixtures/models").rglob("arrays.npz"))
    return shutil.copytree(arrays_path.parent, tmp_path / "model")


def update_header(directory, **fields):
    """Set `fields` in the model.json of `directory`, and the digest of its arrays."""
    header = json.loads((directory / "model.json").read_text())
    digest = hashlib.sha256((directory / "arrays.npz").read_bytes()).hexdigest()
    (directory / "model.json").write_text(json.dumps(header | fields | {"arrays_sha256": digest}))


@pytest.mark.parametrize("depth", [200, 1_000_000])
def test_read_model_refuses_deep_header(model_directory, depth):
    (model_directory / "model.json").write_text("[" * depth + "]" * depth)
    assert_refused("nested deeper", read_model, model_directory)


@pytest.mark.parametrize("filename", ["model.json", "arrays.npz"])
def test_read_model_refuses_oversized_file(model_directory, filename):
    with (model_directory / filename).open("r+b") as file:
        file.truncate(17 * 10**9)  # sparse
    assert_refused("larger than the limit", read_model, model_directory)
    (model_directory / filename).unlink()


def test_read_model_refuses_arrays_that_unpack_to_gigabytes(model_directory):
    append_member(model_directory / "arrays.npz", 4 * 10**9)
    update_header(model_directory)
    assert_refused("unpacks to 4,0", read_model, model_directory)


def test_read_model_refuses_shape_larger_than_its_data(model_directory):
    buffer = io.BytesIO()
    array_header = {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)}
    np.lib.format.write_array_header_1_0(buffer, array_header)
    with zipfile.ZipFile(model_directory / "arrays.npz", "a") as archive:
        archive.writestr("large.npy", buffer.getvalue())
    update_header(model_directory)
    assert_refused("fewer bytes than its shape", read_model, model_directory)


def test_read_model_refuses_repeated_array_reference(model_directory):
    update_header(model_directory, model=[{"array": "weights"}] * 1000)
    assert_refused("more than once", read_model, model_directory)
