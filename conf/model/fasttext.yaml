# Skip-gram over character n-grams, which gives vectors for unseen words too.
name: fasttext
family: windows
_target_: w2v_torch.models.FastText
dim: 100
window: 5
shrink_window: true
negatives: 6
subsample: null
noise_exponent: 0.5
vectors: input
min_n: 3
max_n: 6
buckets: 2000000
rates: {sgd: 0.04, adagrad: 0.1, adam: 0.01, adamw: 0.01}
