"""How other programs reach the index: from Python, and by FHIR, subscriptions, views, queries and exports."""
