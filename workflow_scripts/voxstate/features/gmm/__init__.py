"""Features from a Gaussian mixture of MFCCs: KL supervectors and i-vectors.

Array shapes use C for components, D for frame dimensions, R for the rank of T, S for segments.
"""
