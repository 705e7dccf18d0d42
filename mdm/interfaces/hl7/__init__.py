"""The hub as an HL7 v2 application: IHE's identity feed, and its PIX and PDQ queries."""
