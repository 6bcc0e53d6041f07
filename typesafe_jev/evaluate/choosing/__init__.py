"""Choosing a threshold that will hold, from labelled cases or from a pool of unlabelled rows."""
