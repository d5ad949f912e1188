"""Vector kernels, written once over 256-bit vectors and compiled for each instruction set.

Start at `kernels.h`, the interface, and `table.h`, which includes the kernels. `portable.h` specifies the
operations that they are written in, and `avx2.h` and `neon.h` define those for their instruction sets.
"""
