"""Reading PDF pages."""
