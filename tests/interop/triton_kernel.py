"""Compiles a kernel for the architecture in the first argument, and prints its code.

It is a program of its own, since Triton aborts in a process that has loaded TensorFlow.
"""

import sys

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget


@triton.jit
def total(pointer):
    rows = tl.arange(0, 64)
    block = tl.load(pointer + rows[:, None] * 64 + rows[None, :])
    tl.store(pointer + rows, tl.sum(tl.dot(block, block), 0))


source = triton.compiler.ASTSource(total, {"pointer": "*fp16"})
sys.stdout.buffer.write(triton.compile(source, GPUTarget("cuda", int(sys.argv[1]), 32)).kernel)
