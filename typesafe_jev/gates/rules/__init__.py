"""The engine of `jev check` and `jev slopcheck`: rules in plain words, asked about a change.

Our code finds the places that are worth a question, which are called candidates. Jev gives a probability for
each, called a reading, and our code turns the readings into a verdict. A `Pattern` is a rule as the engine
runs it, whether it is built in or a team's own. The modules, in the order that they run:

| Module | Job |
|---|---|
| `rules`, `patterns`, `rulebook` | What a rule is, slopcheck's built-in rules, and which rules apply where |
| `scope`, `generated` | Which rules a file comes under, by its path and by the marks of a generated file |
| `pull_requests`, `merges`, `notebooks`, `screening` | The files to judge, and those that are skipped |
| `widening` | The files that an edit of the settings brings under a rule |
| `reformatting`, `revived` | Changed lines that are not new, and unchanged lines that are |
| `sorts`, `syntax` | What is written where in a file, for each language |
| `changes`, `versions`, `candidates`, `shortcuts` | Which of those things the change touched |
| `places` | Whether a candidate is where a rule's `pattern`, `inside` and `not_inside` want it |
| `extents`, `related` | Whether all the code that a question needs is at hand |
| `questions`, `views`, `references` | What is asked about each file, and what Jev is shown |
| `readings`, `waived`, `policy`, `review` | From answers to findings, waivers and verdicts |
| `stored_anchors` | Matching baseline entries that were made from another reading of the change |
| `table` | The readings as rows for a person to label |
| `inspection` | Those steps in order, for one change under one settings file |
| `packages`, `combined` | A monorepo's settings files, and the gate that joins their inspections |
| `sweep`, `examples`, `explaining` | The same engine on whole files, on a rule's examples, and on one line |
"""
