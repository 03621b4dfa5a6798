"""Lines of text from and to a microcontroller."""
