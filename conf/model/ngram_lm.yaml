# An n-gram language model. `smoothing` is kneser_ney or none.
name: ngram_lm
family: language
_target_: w2v_torch.models.ngram_lm.ngram_lm
order: 3
smoothing: kneser_ney
discount: null
