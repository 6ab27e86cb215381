# An n-gram language model. `smoothing` is kneser_ney or none.
name: ngram_lm
kind: language_model
order: 3
smoothing: kneser_ney
discount: null
