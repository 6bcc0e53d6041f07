"""Choosing a threshold that will hold on new cases.

There are two ways. `choosing` and `escalation` start from a random sample in which every case has a label.
`pool` and `search` start from rows without labels, and ask a person for as few labels as they can.

Both ways rest on `sequence`, which explains the method and its terms. Read that file first. In this folder, a
threshold that is an `int` is a number of hundredths, so 85 means 0.85.
"""
