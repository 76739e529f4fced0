"""What a case of the dma family means."""
