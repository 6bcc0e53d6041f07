"""The engine of `jev check` and `jev slopcheck`, which asks rules written in plain words about a change.

A rule is a question such as "Does this line log personal data?". The engine finds the places in a change that
are worth that question, and Jev gives a probability for each. The engine then turns the probabilities into a
verdict. A team writes its own rules for `jev check`. slopcheck has built-in rules, which its settings and its
reports call patterns. In the code, both are a `GateRule`, and "pattern" means an ast-grep pattern: a piece of
code with wildcards, such as `$VALUE.unwrap()`.

Terms for a changed file:

- A *row* is a position in one list that holds the file's unchanged, removed and added lines in order. A
  *line* is a position in the old or the new *version* of the file. `changes` has an example.
- A *segment* is a stretch of rows with nothing missing. It is the whole file if the file's text is known, and
  otherwise it is one hunk of the diff.
- A *changed block* is a stretch of added and removed rows with no unchanged row among them.
- A *construct* is a piece of syntax, such as a function, a comment or an error handler.
- A *candidate* is a construct, line or hunk that the change touched, and that a rule may therefore ask about.
  Its *trigger* is the changed line that made it a candidate.
- A *survey* is what was learnt by parsing one changed file. Above all, it lists the file's candidates.

Terms for asking:

- A *part* is as much of one file's diff as fits in a request. Most files are a single part.
- *References* are lines from outside a part that a question needs, such as the callers of a function.
- A *round* is one call of `ask_split`, which asks some of the rules about some of the files.

Terms for the answers:

- A *reading* is Jev's probability that a rule is broken. It is for one candidate, or for a part's whole diff.
- A *finding* is a candidate whose reading reaches the rule's threshold. That threshold's setting is `found`.
- A *coverage gap* is a high reading for a whole diff in which no candidate is a finding. Jev sees a problem
  that the engine cannot point at, so a person has to look.
- A *waiver* accepts a finding. It is a comment in the code, or an entry in the *baseline* file.
- An *anchor* is the text by which the baseline knows a candidate, such as `tax_for: except Exception:`. It
  has no line number, so it still matches after the code has moved. A *fingerprint* is a hash of the anchor,
  the path, the rule and the gate.
- A waiver that accepted nothing is *stale* if its code was judged or is gone, and it can then be deleted. It
  is only *idle* if its code was not asked about this time.

These are the modules, in the order that they run:

| Module | Job |
|---|---|
| `rules`, `patterns`, `rulebook` | What a rule is, slopcheck's built-in rules, and which rules apply where |
| `scope`, `generated` | Which rules a file comes under, by its path and by the marks of a generated file |
| `pull_requests`, `merges`, `notebooks`, `screening` | The files to judge, and the files to skip |
| `widening` | The files that an edit of the settings brings under a rule |
| `reformatting`, `revived` | Changed lines that are not judged, and unchanged lines that are judged |
| `categories`, `syntax` | Whether a file is code, settings or prose, and which constructs it holds |
| `changes`, `versions`, `candidates`, `shortcuts` | Which of those constructs the change touched |
| `places` | Whether a candidate is where a rule's `pattern`, `inside` and `not_inside` want it |
| `extents`, `related` | Whether Jev can be shown all the code that a question needs |
| `questions`, `views`, `references` | What is asked about each file, and what Jev is shown |
| `readings`, `waived`, `policy`, `review` | From answers to findings, waivers and verdicts |
| `stored_anchors` | Matching baseline entries whose anchors were made in another way |
| `table` | The readings as a table for a person to label |
| `inspection` | Those steps in order, for one change under one settings file |
| `packages`, `combined` | A monorepo's settings files, and the gate that joins their inspections |
| `sweep`, `examples`, `explaining` | The same engine on whole files, on a rule's examples, and on one line |
"""
