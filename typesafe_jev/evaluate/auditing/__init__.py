"""Testing on recent rows whether the promises of a policy still hold.

`asking` has the function `audit`, which has the policy decide every row (`judged`) and returns an `Audit`.
Behind that, an `Auditor` chooses the rows to label. It runs one `PromiseAudit` for each promise (`promises`),
and each of those gets its verdict from the statistical test in `evidence`.
"""
