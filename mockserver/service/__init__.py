"""What is known of how the live service behaves, as functions with no I/O.

Requests are validated here without the SDK's own checks, so that the mock can catch the SDK's mistakes.
"""
