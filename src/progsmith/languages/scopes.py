"""Scopes: the symbol table after a token, as it is given to a network with a pointer head.

Such a network takes a row of 64-bit integers for each token: the token with its cues, an entry for
the token itself, a bit for each mark that the program opened with, and an entry for each name that
could come next, or 0. From the low bits up, an entry holds the name's token, its links, and its
facts. Saved models depend on all of this.

A link is the distance back to an earlier token. A name has one to its latest mention and one to
its latest assignment. Any other token has them to the open bracket and to its statement's start.
The first fact is the name's group, and the lowest bit of the second says that it is still unread.
"""

TOKEN, OWN_ENTRY, MARKS, FIRST_NAME, ROW_LENGTH = 0, 1, 2, 3, 65
MOST_MARKS = 48

NAME_BITS, LINK_BITS, FACT_BITS = 10, 9, 5
NAME_MASK, FARTHEST, FACT_VALUES = (1 << NAME_BITS) - 1, (1 << LINK_BITS) - 1, 1 << FACT_BITS
LINKS, FACTS = 2, 6
FIRST_FACT_BIT = NAME_BITS + LINKS * LINK_BITS
