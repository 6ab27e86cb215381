# Softmax regression with a weight only where a feature and a label have met, for many labels.
name: sparse_regression
family: classifiers
_target_: w2v_torch.models.SparseRegression
word_ngrams: 2
min_n: 2
max_n: null
weighting: tfidf
max_features: 1000000
class_weight: null
relevance: null
loss: null
margin: null
label_noise: null
embeddings: null
encoder: null
rates: {sgd: 6.0, adagrad: 0.5, adam: 0.03, adamw: 0.03}
