"""A file of generators per operator family."""
