"""HL7 v2: its encoding, and the patient in a message."""
