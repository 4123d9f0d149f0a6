"""The editor's scripts and styles."""
