"""The stewards' pages, rendered on the server. Start at `app.create_pages`."""
