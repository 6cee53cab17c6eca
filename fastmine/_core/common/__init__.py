"""What all kernels share: matrices, memory, bits, vector arithmetic and the processor."""
