"""Ways to reach the mock: an httpx transport, an app, a server and the control API."""
