"""The engine of `jev triage`: which review findings are worth the author's time? Start reading at `gate`.

`inputs` reads the findings, `checkout` checks them against the files, and `sonar` reads the known issues.
`triage` asks the `questions`, and `policy` turns the readings into verdicts. `waivers` applies what a person
has waived.
"""
