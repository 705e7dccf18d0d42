"""What each named view holds, and its form in SQL. Loads and rule changes keep the SQL views up to date."""
