"""`python -m progsmith`."""

from progsmith.cli import main

if __name__ == "__main__":
    main()
