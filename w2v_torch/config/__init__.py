"""The keys that all models share, and the one path from a user's values to frozen settings."""

from w2v_torch.config.settings import DataSettings, ModelSettings, Settings

__all__ = ["DataSettings", "ModelSettings", "Settings"]
