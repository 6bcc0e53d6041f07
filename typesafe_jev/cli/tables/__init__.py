"""Reading and writing tables a row at a time: CSV, TSV and JSON Lines."""
