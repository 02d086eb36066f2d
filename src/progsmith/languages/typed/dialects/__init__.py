"""The words, built-ins and features of each language that the parser reads."""
