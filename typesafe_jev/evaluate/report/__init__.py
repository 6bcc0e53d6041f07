"""The parts that reports are made of. Each public class puts its own report together from them.

A report is a list of *blocks*, such as headings, notes and tables. `scores`, `options` and `overview` make
the tables and notes, and `charts` draws the charts. `blocks` lays them out as text or HTML, and `page` saves
the HTML to a file.

There are two sizes. The *short* report is for a terminal or a notebook. The *full* report is an HTML page,
and has the charts and longer lists.
"""
