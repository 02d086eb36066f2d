"""What the languages that clang compiles have in common. A `Dialect` holds the differences."""
