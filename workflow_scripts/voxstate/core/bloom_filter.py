"""A Bloom filter that can be stored in a saved model. Its hash function is part of that format."""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

# These give a false-positive rate of 1e-10 for each query.
BITS_PER_KEY = 48
HASH_COUNT = 32
BLOCK_BYTES = 1024  # the size is a multiple of this


@dataclass(frozen=True)
class BloomFilter:
    """A set of byte strings that supports only `in`, with no false negatives."""

    type_tag: ClassVar[str] = "bloom_filter"

    packed_bits: np.ndarray  # (bytes,) int8, least significant bit first

    @classmethod
    def from_keys(cls, keys: Collection[bytes]) -> BloomFilter:
        """Return a filter of `keys`, with at least BITS_PER_KEY bits for each."""
        block_bits = 8 * BLOCK_BYTES
        bits = np.zeros((len(keys) * BITS_PER_KEY // block_bits + 1) * block_bits, bool)
        for key in keys:
            bits[_compute_bit_indices(key, len(bits))] = True
        return cls(np.packbits(bits, bitorder="little").view(np.int8))

    def __contains__(self, key: bytes) -> bool:
        indices = _compute_bit_indices(key, 8 * len(self.packed_bits))
        packed_bytes = self.packed_bits.view(np.uint8)[indices // 8]
        return bool(np.all(packed_bytes >> (indices % 8) & 1))


def _compute_bit_indices(key: bytes, bit_count: int) -> np.ndarray:
    """Return HASH_COUNT independent indices below `bit_count` for `key`."""
    hashes = np.frombuffer(hashlib.shake_128(key).digest(8 * HASH_COUNT), "<u8")
    return hashes % np.uint64(bit_count)
