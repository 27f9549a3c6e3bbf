"""People, and the projects that devices belong to."""
