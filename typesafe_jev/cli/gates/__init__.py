"""What the gates' subcommands share. Their engines are in `typesafe_jev/gates/`.

| Module | Job |
|---|---|
| `flags` | The flags that every gate takes |
| `run` | One run: the settings, a dry run, asking, printing and the exit code |
| `service` | The client that a gate asks through, with its progress bars |
| `printing` | Printing a report in the format that was asked for |
"""
