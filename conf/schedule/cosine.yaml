# The rate falls to zero along half a cosine.
name: cosine
