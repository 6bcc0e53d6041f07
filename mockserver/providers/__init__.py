"""How each gateway and local server differs from the service, in its routes, its formats and its errors."""
