"""The engine of `jev review`: do the tests cover the spec? Start reading at `gate`.

The user writes a *units file*. Each *unit* in it names a section of the spec, the files that implement it,
their tests, and the behaviours that those tests should cover. Each behaviour gets a *check*, and so do three
questions about the unit as a whole. A check whose reading is on the wrong side of its threshold is a *flag*.

| Module | Job |
|---|---|
| `config`, `sources` | Reading the units file, and the files that it names |
| `review`, `questions` | What is asked about a unit |
| `policy` | Turning readings into flags |
| `waivers`, `places` | Applying what a person has accepted, and finding each flag's line in the units file |
"""
