# Naive Bayes on which words are present and which are not.
name: bernoulli_nb
family: classifiers
_target_: w2v_torch.models.BernoulliNB
word_ngrams: 1
min_n: 2
max_n: 0
weighting: presence
max_features: 1000000
class_weight: null
smoothing: 1.0
