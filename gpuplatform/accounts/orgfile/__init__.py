"""The organisation file. Each app lists its own sections in ORGANISATION_FILE_SECTIONS."""
