"""A model of the memories and the network on chip of Tenstorrent's Wormhole and Blackhole."""
