"""`jev slopcheck`: is this change careless machine-written code?

Code lists the places worth a question and owns the verdict. Jev only judges. In the order that they run:

| Module | Job |
|---|---|
| `command` | The steps below, from a command line to an exit code |
| `sources`, `pull_requests` | The diff, and the whole text of each file in the version under review |
| `syntax` | What is written where in a file, for each language |
| `changes`, `candidates` | Which of those things the change touched |
| `patterns`, `questions`, `references` | What is asked about each file, and what Jev is shown |
| `readings`, `waived`, `policy`, `review` | From answers to findings, waivers and verdicts |
| `report` | The text report |
"""
