# Latent semantic analysis: the term-document matrix, reduced by a truncated SVD.
name: lsa
kind: vectors
dim: 100
weighting: tfidf
singular_weight: 0.5
iterations: 4
