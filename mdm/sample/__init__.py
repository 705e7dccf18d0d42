"""Made-up people in three messy sources, with the truth about who is who."""
