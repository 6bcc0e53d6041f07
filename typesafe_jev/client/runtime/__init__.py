"""Performing the steps of a flow: on threads, or on an event loop."""
