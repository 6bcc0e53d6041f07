"""`jev triage`: which review findings are worth the author's time?

`inputs` and `sonar` read, `triage` asks the `questions`, `policy` decides, `waivers` lets a person overrule
it, and `report` prints. `command` puts them in that order. `skill` hands out SKILL.md, which tells a coding
agent how to write the findings.
"""
