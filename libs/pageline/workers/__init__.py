"""Child processes that parse documents, so that a bad file cannot take a service down."""
