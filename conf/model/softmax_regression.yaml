# Multinomial logistic regression on n-grams: the lecture's maximum-entropy classifier.
name: softmax_regression
family: classifiers
_target_: w2v_torch.models.SoftmaxRegression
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
rates: {sgd: 6.0, adagrad: 0.5, adam: 0.03, adamw: 0.03, lbfgs: 1.0}
