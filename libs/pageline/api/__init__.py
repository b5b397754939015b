"""The JSON that the HTTP API takes and gives. The server and the client share these shapes."""
