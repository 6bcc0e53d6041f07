"""One idea to a file. Each runs as `python -m examples.recipes.NAME`."""
