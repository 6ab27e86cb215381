# Skip-gram with the exact softmax over the vocabulary, on every pair in every window.
name: skipgram_softmax
family: windows
_target_: w2v_torch.models.SkipGramSoftmax
dim: 100
window: 5
shrink_window: false
subsample: 0.0
vectors: input
rates: {adam: 0.01, adamw: 0.01, adagrad: 0.2, sgd: 0.025}
