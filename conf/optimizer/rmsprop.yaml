name: rmsprop
_target_: torch.optim.RMSprop
