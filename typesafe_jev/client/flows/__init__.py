"""What a call does, written once for both clients. These modules do no I/O. Start with `steps.py`."""
