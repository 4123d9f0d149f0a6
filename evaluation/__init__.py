"""The measures of a model's quality, and the report that shows them."""
