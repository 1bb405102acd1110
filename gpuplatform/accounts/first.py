"""What the first start makes, so that someone can sign in and run a job."""

FIRST_USER, FIRST_TEAM, FIRST_COST_OWNER = "admin", "platform", "platform/general"
