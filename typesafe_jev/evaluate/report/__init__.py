"""The parts that reports are made of. Each public class puts its own report together from them.

`scores`, `options` and `overview` make the tables and notes, and `charts` draws. `blocks` and `page` lay all
of that out. A short report is for a terminal or a notebook, and a full one is for a page.
"""
