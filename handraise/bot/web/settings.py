"""The `sign_in:` section of the config."""

from handraise.core.rule import Settings


class SignInSettings(Settings):
    pass
