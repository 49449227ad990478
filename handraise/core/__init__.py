"""Only a public name lives here."""
