"""`mdm check`: the index's invariants. Start at `faults`."""
