"""`jev review`: do the tests cover the spec?

`config` and `sources` read, `review` asks the `questions`, `policy` decides, `waivers` lets a person overrule
it, and `report` prints. `command` puts them in that order.
"""
