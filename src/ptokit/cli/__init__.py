"""The commands: arguments in, one call down, text out."""
