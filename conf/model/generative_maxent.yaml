# A log-linear model of each class's words, combined with the prior by Bayes' rule.
name: generative_maxent
family: classifiers
_target_: w2v_torch.models.GenerativeMaxent
word_ngrams: 1
min_n: 2
max_n: 0
weighting: counts
max_features: 1000000
class_weight: null
rates: {lbfgs: 1.0, adam: 0.05, adamw: 0.05, adagrad: 0.5, sgd: 0.2}
