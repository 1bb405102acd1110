"""What a rule would have done with past readings."""
