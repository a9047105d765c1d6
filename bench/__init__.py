"""Tenon's benchmark against other engines. Run `python -m bench` from the project's root."""
