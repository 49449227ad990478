"""Passkeys: who has which, and what they sign. `webauthn` is imported only when one is used."""
