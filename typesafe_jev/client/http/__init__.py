"""A client's connections. This is the only code that touches the network.

Every request goes through `httpx.HTTPTransport.handle_request` or its async form, because that is where
vcrpy, pytest-httpx and OpenTelemetry hook in. Beneath that method, each of our transports has a single
connection in place of httpx's pool.

We avoid that pool for two reasons. It scans every connection for every queued request, which becomes very
slow under a burst. And its timeouts start again with every byte, so a server that sends slowly enough can
hold a call for ever.
"""
