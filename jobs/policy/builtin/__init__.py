"""The policies that need no app of their own. `settings.POLICIES` has their order."""
