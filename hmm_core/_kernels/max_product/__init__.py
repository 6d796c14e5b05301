"""Kernels that find the most probable path: Viterbi in batch and online."""
