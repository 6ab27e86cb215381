# `w2v --help` explains every key. A key that no file sets has the default in w2v_torch/config.py.
defaults:
  - model: skipgram
  - data: null # sotu, unless data.path is set
  - optimizer: null # the first in the model's `rates`
  - _self_
