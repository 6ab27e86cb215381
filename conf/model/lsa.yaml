# Latent semantic analysis: the term-document matrix, reduced by a truncated SVD.
name: lsa
family: counting
_target_: w2v_torch.models.counting.lsa
dim: 100
weighting: tfidf
singular_weight: 0.5
iterations: 4
