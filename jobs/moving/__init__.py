"""Moving a job on from a site that gives it no machines."""
