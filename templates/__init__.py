"""The editor's Jinja2 pages."""
