# Continuous bag of words with negative sampling.
name: cbow
family: windows
_target_: w2v_torch.models.CBOW
dim: 100
window: 5
shrink_window: true
negatives: 5
subsample: null
noise_exponent: 0.75
vectors: sum
rates: {sgd: 0.1, adagrad: 0.1, adam: 0.01, adamw: 0.01}
