"""What every other package builds on: feature matrices, training sets, kernels and errors."""
