# The State of the Union addresses: 2M words, offline. Classifiers learn the party.
name: sotu
