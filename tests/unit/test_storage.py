from dataclasses import dataclass

import numpy as np
import pytest

from voxstate.core.errors import InputError
from voxstate.features.gmm.ubm import Ubm
from voxstate.storage import (
    ByFold,
    encode_record,
    load,
    pack_value,
    read_json,
    read_record,
    save,
    unpack_value,
)


@dataclass(frozen=True)
class Leaf:
    type_tag = "test.leaf"

    value: float


type MaybeLeaf = Leaf | None
type Nested[Item] = dict[str, list[Item]]


@dataclass(frozen=True)
class Tree:
    children: Nested[MaybeLeaf]


def make_ubm(mean):
    return Ubm(np.ones(2), np.full((2, 3), mean), np.ones((2, 3)))


def test_save_names_arrays_by_fold_and_field(tmp_path):
    single_path = tmp_path / "single.npz"
    batch_path = tmp_path / "batch.npz"
    save(single_path, ByFold(["dev"], [make_ubm(1)]))
    save(batch_path, ByFold(["cv1", "cv2"], map(make_ubm, (1, 2))))
    assert list(np.load(single_path)) == ["weights", "means", "variances", "structure"]
    assert np.load(batch_path)["cv2/means"][0, 0] == load(batch_path, Ubm, "cv2").means[0, 0] == 2
    with pytest.raises(InputError, match="holds the folds cv1, cv2"):
        load(batch_path, Ubm)


def test_load_accepts_numpy_savez_file_for_any_fold(tmp_path):
    np.savez(tmp_path / "mine.npz", **vars(make_ubm(7)))
    assert load(tmp_path / "mine.npz", Ubm, "cv3").means[0, 0] == 7


@pytest.mark.parametrize(
    "corrupt",
    [lambda data: data[:-40], lambda data: b"", lambda data: data[:190] + b"!!!!" + data[194:]],
)
def test_damaged_artifact_error_names_file_and_remedy(tmp_path, corrupt):
    path = tmp_path / "a.npz"
    save(path, make_ubm(1))
    path.write_bytes(corrupt(path.read_bytes()))
    for read_file in (lambda: load(path, Ubm), lambda: read_json(path)):
        with pytest.raises(InputError, match="a.npz is damaged. Delete it"):
            read_file()


def test_round_trip_follows_type_aliases(tmp_path):
    tree = Tree({"left": [Leaf(1.5), None]})
    save(tmp_path / "tree.npz", tree)
    (tmp_path / "tree.json").write_text(encode_record(tree))
    assert load(tmp_path / "tree.npz", Tree) == read_record(tmp_path / "tree.json", Tree) == tree


def test_type_tag_survives_class_rename():
    @dataclass(frozen=True)
    class RenamedLeaf:
        type_tag = "test.leaf"

        value: float

    assert unpack_value(pack_value(Leaf(2), {}), {}, RenamedLeaf) == RenamedLeaf(2)


def test_unpack_builds_no_class_outside_annotations():
    with pytest.raises(InputError, match="No installed class has the type_tag 'test.leaf'"):
        unpack_value(pack_value(Leaf(2), {}), {}, Ubm)


def test_pack_refuses_what_could_not_be_loaded():
    with pytest.raises(TypeError, match="Tree needs a class attribute `type_tag`"):
        pack_value(Tree({}), {}, require_tags=True)
    with pytest.raises(TypeError, match="'value' is a set"):
        pack_value(Leaf({1}), {})
    with pytest.raises(TypeError, match="keys of 'value' must be str"):
        pack_value(Leaf({0: 1.5}), {})
