"""One idea to a file. Each file stands alone, so it can be copied and run as `python NAME.py`."""
