"""A client's connections, and the only code that touches the network.

Every request goes through `httpx.HTTPTransport.handle_request` or its async form, which is where vcrpy,
pytest-httpx and OpenTelemetry look. Beneath it, each of our transports is a single connection in place of
httpx's pool. That pool rescans every connection for every queued request, which collapses under a burst, and
its timeouts start again with every byte, so a server that drips can hold a call for ever.
"""
