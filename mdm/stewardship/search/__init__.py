"""Finding entities from partial details, through an inverted index that follows the event feed."""
