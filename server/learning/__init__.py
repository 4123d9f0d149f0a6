"""Users' own models over HTTP: uploads, the jobs that learn from them, review, and managing what they make."""
