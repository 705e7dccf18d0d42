"""`mdm init`: from files and databases to a hub and its commented `mdm.yaml`. Start at `new_hub.init_hub`."""
