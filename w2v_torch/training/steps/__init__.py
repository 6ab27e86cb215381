"""The ways to take a step that serve any task. A family may add a fused one."""
