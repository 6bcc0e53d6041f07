"""The `jev` command: one file for each subcommand, each a thin layer over the library."""
