# CBOW over character n-grams, with a weight vector for each place in the window.
name: positional
family: windows
_target_: w2v_torch.models.Positional
dim: 100
window: 10
shrink_window: false
negatives: 10
subsample: null
noise_exponent: 0.5
vectors: balanced
min_n: null
max_n: 5
buckets: 2000000
rates: {sgd: 0.15, adagrad: 0.1, adam: 0.01, adamw: 0.01}
