"""Golden records: for each group of fields, the value of one of an entity's records."""
