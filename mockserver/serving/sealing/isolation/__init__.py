"""`--isolate`: running a sealed command in a Linux network namespace, whose only way out is the seal's proxy.

A new namespace has no network except a loopback of its own. `namespace.py` makes one, and `inside.py` is the
first program to run in it. `names.py` then opens the proxy's sockets in it, and makes hosts' names lead to
them, with the small name server in `dns.py`.
"""
