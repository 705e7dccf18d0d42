"""Made-up HL7 v2 messages."""

from itertools import count

ANN = "Quigley^Annabel^Rose||19610314|F|||12 Larch Court^^Dayton^OH^45402||(937)461-2278||||||212-34-5671"
BOB = "Müller^William||19841102|M|||7 Elm Street^^Tulsa^OK^74103||(918)744-3051"
CHO = "O'Brien^Chloe||19990723|F|||900 Harbor Avenue^^Salem^OR^97301||(503)362-9140"
_ids = count(1)


def cx(number):
    """`G1` is a number of the authority GENERAL, and `L1` one of LAB."""
    authority = {"G": "GENERAL", "L": "LAB"}.get(number[0], "ELSEWHERE")
    return f"{number}^^^{authority}^MR"


def pid(number, details=""):
    return f"PID|1||{cx(number)}||{details}"


def message(kind, *segments, version="2.5", charset="", time="20260105"):
    kind = kind if "^" in kind else f"ADT^{kind}"
    return "\r".join([f"MSH|^~\\&|APP|SITE|||{time}||{kind}|{next(_ids)}|P|{version}||||||{charset}", *segments, ""])


def merge(prior, survivor, details="", event="A40"):
    return message(event, pid(survivor, details), f"MRG|{cx(prior)}")
