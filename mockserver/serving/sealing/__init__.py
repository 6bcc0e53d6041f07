"""A sealed run: a proxy that answers for the providers and refuses the rest, and what it needs."""
