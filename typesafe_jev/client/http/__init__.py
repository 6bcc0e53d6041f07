"""A client's connections, and the only code that touches the network.

httpx's pool rescans every connection for every queued request, which collapses under a burst, and its
timeouts start again with every byte, so a server that drips can hold a call for ever. The client therefore
keeps single connections of httpcore, the layer under httpx, and uses an httpx transport only when given one.
"""
