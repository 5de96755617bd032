"""The command line's shell, and the commands that need nothing but the library."""
