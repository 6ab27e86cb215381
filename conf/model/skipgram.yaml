# Skip-gram with negative sampling.
name: skipgram
family: windows
_target_: w2v_torch.models.SkipGram
dim: 100
window: 5
shrink_window: true
negatives: 5
subsample: null
noise_exponent: 0.6
vectors: input
rates: {sgd: 0.05, adagrad: 0.1, adam: 0.01, adamw: 0.01}
