"""The front end for Java, which tree-sitter parses and javac checks."""
