"""The gates (`jev slopcheck`, `jev review` and `jev triage`), and what they share.

A gate judges in its own terms and prints its own text and JSON. The rest is common: it turns what it
found into `Finding`s, lets `settle` match them with waivers, decides its exit code from those that
remain, and hands everything to `emit`. Nothing here is exported from `typesafe_jev`.

    from ..findings import Finding, Rule
    from ..formats import emit
    from ..options import add_gate_flags        # Imports only argparse, so that --help stays quick.
    from ..settings import load_settings
    from ..waivers import inline_waivers
    from ..waiving import settle

    add_gate_flags(parser)                      # --format, --json, --baseline, --update-baseline
    settings = load_settings("triage", Table, args)     # Table: a Strict model of [tool.jev.triage]
    limits = settings.table                     # `config=FILE` overrides the table, key by key

    LEAK = Rule("leak", "Leaked handle", "A file is opened and never closed.", fix="Use `with`.")
    findings = [Finding(rule=LEAK, level="error", message=claim, path=path, line=12, anchor=claim)]
    waivers = inline_waivers("triage", path, lines_by_number)     # `# jev triage: ignore[leak] reason`
    report = settle(settings, findings, waivers, unjudged=[Skipped(path, reason)])

    failed = any(finding.level == "error" for finding in report.active)
    emit(args.format, report, document={"outcomes": outcomes}, show=print_the_text_report)

| Module | Job |
|---|---|
| `options` | The flags |
| `settings` | `[tool.jev]` in `pyproject.toml`, or `jev.toml`. It also fills in the service flags not given |
| `findings` | `Rule`, `Finding`, `Waiver`, `Report`, and fingerprints that survive moved lines |
| `waivers`, `baseline` | Reading waivers from comments, and reading and writing the baseline file |
| `waiving` | `settle`: which findings are waived, and which waivers are stale, new or unusable |
| `formats`, `sarif`, `github` | `emit`, `say_waivers` for a text report, and the two machine formats |

`report.findings` keeps the order given, so it can be zipped with the gate's own records. A path is
relative to the repository's root and has forward slashes: `settings.relative(path)` makes one.
"""
