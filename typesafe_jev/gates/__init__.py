"""The engines of `jev check`, `jev slopcheck`, `jev review` and `jev triage`. This package is private.

A gate passes or fails a change. Each one asks its own questions, and returns a `Conclusion`. Nothing here
reads a command line, prints or chooses an exit code: `cli/gates/` does that. Start reading at `gate`.

| Module | Job |
|---|---|
| `gate` | What a gate is, and the `Service` that it is given |
| `rules/`, `review/`, `triage/` | The gates themselves. `rules/` serves both `check` and `slopcheck` |
| `settings` | `[tool.jev]`, from the working tree or from another commit |
| `sources`, `secrets` | The change under review, read from git, and what is never sent |
| `findings` | `ReportedRule`, `Finding`, `Waiver`, `Report`, and fingerprints that survive moved lines |
| `waivers`, `baseline` | Waivers in comments and in the baseline file, and matching them with findings |
| `formats/` | A report as SARIF, as GitHub's annotations and as GitLab's Code Quality |

A path is relative to the repository's root and has forward slashes: `settings.relative(path)` makes one.
"""
