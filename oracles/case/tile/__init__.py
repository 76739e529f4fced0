"""The tile family: a block is loaded through index expressions, rearranged, and stored."""
