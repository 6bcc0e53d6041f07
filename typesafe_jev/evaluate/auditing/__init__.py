"""Testing on recent rows whether the promises of a policy still hold."""
