"""The control API under /_mock/, for tests in other languages. It reaches no file and no other server."""
