"""What the subcommands share: their flags, their input and output, the client, and how a run ends."""
