"""Groups, which are questions that stand for several other questions: `Each` and `Fields`.

A group itself is never sent. `layout.py` *opens* it into plain questions, called its members, under keys such
as `topics.billing`. When the result is made, it *gathers* the members' answers into one answer again.

Everything in between sees only the plain questions. That includes the cache, the planner, merging and
evaluation. An `ask` without a group loads nothing from this folder.
"""
