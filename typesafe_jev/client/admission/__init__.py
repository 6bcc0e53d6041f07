"""Deciding whether a request may go now, and to which host. These modules read no clock and do no I/O."""
