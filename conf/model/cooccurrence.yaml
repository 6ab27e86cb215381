# Sparse vectors: each word's row of the word-context matrix.
name: cooccurrence
family: counting
_target_: w2v_torch.models.counting.cooccurrence
window: 5
shrink_window: false
subsample: 0.0
weighting: ppmi
noise_exponent: 0.75
shift: 1.0
