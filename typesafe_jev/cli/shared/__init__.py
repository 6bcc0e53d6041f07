"""What subcommands share: one-line errors, reading input files, and printing text as text."""
