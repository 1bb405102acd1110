"""What every REST route shares: pagination, parsers, errors and the OpenAPI schema."""
