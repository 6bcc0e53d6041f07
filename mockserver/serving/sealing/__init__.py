"""A sealed run, in which a program's requests to the providers reach the mock, and no other host is reached.

Start at `seal.py`. A seal catches a client in up to four ways, from the simplest to the most thorough:

1. URL variables point the client straight at the mock.
2. Proxy variables send it through `proxy.py`, which decides by the host's name, as `hosts.py` says.
3. The guards in `preload/` redirect the connections of Node and Python clients that ignore proxy variables.
4. With `--isolate`, `isolation/` leaves the command no network except the proxy and the mock.

For HTTPS, the proxy presents a certificate from `authority.py`, which clients are told to trust.
"""
