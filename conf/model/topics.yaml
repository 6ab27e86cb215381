# A topic model. A word's vector is P(topic | word), over `dim` topics.
name: topics
family: counting
_target_: w2v_torch.models.topics.topics
dim: 50
subsample: null
iterations: 60
