# Skip-gram with the exact softmax over the vocabulary, trained from the co-occurrence counts.
name: skipgram_softmax
family: full_softmax
_target_: w2v_torch.models.SkipGramSoftmax
dim: 100
window: 3
shrink_window: false
subsample: null
vectors: sum
from_counts: null
frequency_bias: null
rates: {adam: 0.1, adamw: 0.1, adagrad: 0.2, sgd: 0.025}
