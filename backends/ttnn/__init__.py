"""Runs reshards with Tenstorrent's own library: on the host alone, on a card or on the vendor's simulator."""
