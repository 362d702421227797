"""Audio decoding, preprocessing, speech detection, quality metrics and augmentation."""
