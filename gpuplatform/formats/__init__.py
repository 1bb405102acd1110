"""Reading the files that people give us: text, tables and YAML."""
