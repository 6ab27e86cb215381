# Sparse vectors: each word's row of the word-context matrix.
name: cooccurrence
kind: vectors
window: 5
shrink_window: false
subsample: 0.0
weighting: ppmi
noise_exponent: 0.75
shift: 1.0
