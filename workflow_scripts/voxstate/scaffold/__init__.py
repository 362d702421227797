"""`voxstate init`: a first manifest and study file for a directory of audio."""
