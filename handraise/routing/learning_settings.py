"""The `learning:` section of the config."""

from handraise.core.rule import Settings


class LearningSettings(Settings):
    pass
