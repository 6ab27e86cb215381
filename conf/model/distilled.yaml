# A table of a transformer's tokens, whose sum over a text points where the transformer's vector does.
name: distilled
family: distillation
_target_: w2v_torch.models.TokenTable
teacher: sentence-transformers/all-MiniLM-L6-v2
teacher_tokens: 3000000
whiten: null
rates: {adam: 0.004, adamw: 0.004, adagrad: 0.02, sgd: 1.0}
