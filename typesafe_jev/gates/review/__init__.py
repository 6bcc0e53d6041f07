"""The engine of `jev review`: do the tests cover the spec? Start reading at `gate`.

`config` and `sources` read the units and their files. `review` picks the `questions` for a unit, and `policy`
turns the readings into flags. `waivers` applies what a person has accepted.
"""
