"""The two values that are not words in an array of token ids."""

END = -1  # follows each document
DROPPED = -2
