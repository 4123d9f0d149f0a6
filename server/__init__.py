"""HTTP: routes, schemas, limits and the request scheduler."""
