"""Questions made of questions: `Each` and `Fields`.

A group is never sent. `layout` opens it into plain questions, under keys such as `topics.billing`, and
gathers their answers again when a result is made. Everything between, such as the cache, the planner, merging
and evaluation, sees only the plain questions. A plain `ask` loads nothing from here.
"""
