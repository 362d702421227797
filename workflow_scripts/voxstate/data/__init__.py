"""The data of a study: manifest, labels, folds, shards and manifest views."""
