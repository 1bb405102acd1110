"""The bottom layer: what every app needs. It imports no app."""
