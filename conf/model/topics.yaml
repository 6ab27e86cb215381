# A topic model. A word's vector is P(topic | word), over `dim` topics.
name: topics
kind: vectors
dim: 50
subsample: null
iterations: 60
