# Naive Bayes on word counts.
name: multinomial_nb
family: classifiers
_target_: w2v_torch.models.MultinomialNB
word_ngrams: 1
min_n: 2
max_n: 0
weighting: counts
max_features: 1000000
class_weight: null
smoothing: 1.0
