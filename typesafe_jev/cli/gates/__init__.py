"""What the gates' subcommands share. Their engines are in `typesafe_jev/gates/`.

| Module | Job |
|---|---|
| `flags` | The flags that every gate takes |
| `run` | One run: the settings, a dry run, asking, printing and the exit code |
| `printing` | Printing a report in the format that was asked for |
"""
