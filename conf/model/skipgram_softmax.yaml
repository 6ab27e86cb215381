# Skip-gram with the exact softmax over the vocabulary, on every pair in every window.
name: skipgram_softmax
kind: vectors
dim: 100
window: 5
shrink_window: false
subsample: 0.0
vectors: input
rates: {adam: 0.01, adamw: 0.01, adagrad: 0.2, sgd: 0.025}
