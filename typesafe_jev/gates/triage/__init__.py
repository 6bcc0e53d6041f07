"""The engine of `jev triage`: which review findings are worth the author's time? Start reading at `gate`.

A code reviewer, often another model, writes its findings as JSON. Each is a `Claim` here, which keeps it
apart from the `Finding` that goes in the gate's report. Jev is asked whether the claim is true and whether it
matters, and the answers give a `Verdict`.

| Module | Job |
|---|---|
| `inputs`, `sonar` | Reading the claims, and the issues that SonarQube already knows |
| `checkout` | Checking the code that a claim quotes against the files |
| `triage`, `questions` | Asking about each claim |
| `policy` | Turning readings into a verdict |
| `waivers` | Applying what a person has waived |
"""
