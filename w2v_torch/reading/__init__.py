"""From any file or Python container to batches of named columns. `sources.py` is the way in."""
