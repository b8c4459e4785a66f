"""What a browser shows: the web page and Swagger UI."""
