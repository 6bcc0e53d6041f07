"""What the gates share: `jev check`, `jev slopcheck`, `jev review` and `jev triage`.

A gate is a command that passes or fails a change. Each one asks its own questions, and has its own text and
JSON reports. This package does everything else. Start reading at `run`.

| Module | Job |
|---|---|
| `run` | One run: the settings, a dry run, asking, printing and the exit code |
| `options`, `settings` | The flags, and `[tool.jev]` |
| `sources`, `secrets` | The change under review, read from git, and what is never sent |
| `findings` | `Rule`, `Finding`, `Waiver`, `Report`, and fingerprints that survive moved lines |
| `waivers`, `baseline` | Waivers in comments and in the baseline file, and matching them with findings |
| `formats`, `sarif`, `github`, `gitlab` | Printing a report |

A path is relative to the repository's root and has forward slashes: `settings.relative(path)` makes one.
"""
