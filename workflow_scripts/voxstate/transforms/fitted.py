"""The fitted transforms. Each maps a (rows, columns) float32 matrix row by row."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from voxstate.core.chunks import DEFAULT_CHUNK_SIZE, compute_in_chunks
from voxstate.core.feature_matrix import FeatureMatrix


@dataclass(frozen=True)
class Scaling:
    """An affine map of each column, with optional clipping."""

    type_tag: ClassVar[str] = "scaling"

    offset: np.ndarray  # (columns,)
    scale: np.ndarray  # (columns,)
    clip: float | None = None  # the maximum absolute value of the result

    def transform(self, matrix: np.ndarray) -> np.ndarray:
        """Return (`matrix` - offset) × scale, clipped."""
        scaled: np.ndarray = matrix - self.offset
        scaled *= self.scale
        if self.clip is not None:
            np.clip(scaled, -self.clip, self.clip, out=scaled)
        return scaled


@dataclass(frozen=True)
class LengthNorm:
    """Centering, followed by L2 normalization of each row."""

    type_tag: ClassVar[str] = "length_norm"

    mean: np.ndarray  # (columns,)

    def transform(self, matrix: np.ndarray) -> np.ndarray:
        """Return the centered rows of `matrix` as unit vectors."""
        centered = matrix - self.mean
        return np.asarray(centered / (np.linalg.norm(centered, axis=1, keepdims=True) + 1e-12))


@dataclass(frozen=True)
class ColumnSelection:
    """The result of feature selection."""

    type_tag: ClassVar[str] = "column_selection"

    columns: np.ndarray  # indices

    def transform(self, matrix: np.ndarray) -> np.ndarray:
        """Return the selected columns of `matrix`."""
        return np.take(matrix, self.columns, axis=1)


@dataclass(frozen=True)
class Projection:
    """Centering, followed by a linear map."""

    type_tag: ClassVar[str] = "projection"

    mean: np.ndarray  # (input columns,)
    directions: np.ndarray  # (input columns, output columns)

    def transform(self, matrix: np.ndarray) -> np.ndarray:
        """Return the centered rows of `matrix`, projected onto the directions."""
        return np.asarray((matrix - self.mean) @ self.directions, np.float32)


@dataclass(frozen=True)
class SubspaceRemoval:
    """Projection onto the orthogonal complement of a subspace."""

    type_tag: ClassVar[str] = "subspace_removal"

    directions: np.ndarray  # (columns, subspace dimensions), orthonormal

    def transform(self, matrix: np.ndarray) -> np.ndarray:
        """Return `matrix` without its component in the subspace."""
        return np.asarray(matrix - matrix @ self.directions @ self.directions.T, np.float32)


type FittedTransform = Scaling | LengthNorm | ColumnSelection | Projection | SubspaceRemoval


def apply_transform(transform: FittedTransform, features: FeatureMatrix) -> FeatureMatrix:
    """Return `features` after `transform`, with the groups and names of the output columns."""
    matrix = transform.transform(features.matrix)
    if isinstance(transform, Projection):
        return FeatureMatrix.from_matrix(features.ids, matrix, "projected")
    columns = transform.columns if isinstance(transform, ColumnSelection) else slice(None)
    return FeatureMatrix(features.ids, matrix, features.blocks[columns], features.names[columns])


@dataclass(frozen=True)
class TransformPipeline:
    """Imputation of missing values, followed by a sequence of fitted transforms."""

    type_tag: ClassVar[str] = "transform_pipeline"

    fill_values: np.ndarray  # (columns,) the replacements for NaN
    transforms: list[FittedTransform]

    def transform(self, features: FeatureMatrix) -> FeatureMatrix:
        """Return `features` after imputation and every transform.

        Rows are processed in chunks, so that no temporary array is as large as the input.
        """
        if len(features.ids) <= DEFAULT_CHUNK_SIZE:
            return self._transform_chunk(features)
        matrix = compute_in_chunks(
            lambda rows: self._transform_chunk(features.select_rows(rows)).matrix, len(features.ids)
        )
        first_row = self._transform_chunk(features.select_rows(slice(1)))  # for the column names
        return replace(first_row, ids=features.ids, matrix=matrix)

    def transform_matrix(self, matrix: np.ndarray) -> np.ndarray:
        """Return `matrix`, which has no missing value, after every transform."""
        for transform in self.transforms:
            matrix = transform.transform(matrix)
        return matrix

    def _transform_chunk(self, features: FeatureMatrix) -> FeatureMatrix:
        if np.isnan(features.matrix.sum()):
            imputed = np.where(np.isnan(features.matrix), self.fill_values, features.matrix)
            features = replace(features, matrix=imputed)
        for transform in self.transforms:
            features = apply_transform(transform, features)
        return features
