"""The syntax of C and its dialects: the lexer, and the typed tree with its builder and printer."""
