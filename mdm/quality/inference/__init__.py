"""Works out an entity type, and each file's mapping onto it, from the names and values of columns.

- The sample of rows is chosen by content, so that their order does not matter.
- A column with over a tenth of gaps is the local id only if it is named like one, since a row with no id is rejected.
- An account number with no known issuer is evidence only if the rows that share one resemble each other, since two
  systems' numbers can overlap by chance.
- An issuer ends in `_unchecked` if most numbers break its rule, or over 5% of SSNs are in the 900s.
- An occupation, nationality, place of birth, industry or legal form is evidence. Other circumstances are not.
- An alias, a second phone or address, and a person's address at work become fields with a `group`.
"""
