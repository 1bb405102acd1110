"""SkyPilot's volumes, and the teams that were given them."""
