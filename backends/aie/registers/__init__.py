"""The registers of the tiles, and what it means to write them."""
