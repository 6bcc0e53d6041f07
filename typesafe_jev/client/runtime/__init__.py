"""The two drivers, which perform the steps of a flow: one on threads, and one on an event loop."""
