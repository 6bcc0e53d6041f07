"""The ways to reach the mock: an httpx transport that needs no socket, an HTTP server, and a sealed run."""
