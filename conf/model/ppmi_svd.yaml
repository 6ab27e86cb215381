# The word-context PPMI matrix, reduced by a truncated SVD.
name: ppmi_svd
family: counting
_target_: w2v_torch.models.counting.ppmi_svd
dim: 100
window: 5
shrink_window: false
subsample: null
weighting: ppmi
noise_exponent: 0.75
shift: 1.0
singular_weight: 0.2
iterations: 5
