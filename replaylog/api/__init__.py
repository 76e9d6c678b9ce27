"""The JSON API. Each resource is a module with a router, which `urls` mounts."""
