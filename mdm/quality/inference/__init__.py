"""Works out an entity type, and each file's mapping onto it, from the names and values of columns."""
