"""`mdm export`: the index as plain tables, or in the bulk loader's flat format."""
