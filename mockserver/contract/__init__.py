"""`jev-mock check`: the contract as requests and expectations, to run against any server."""
