"""All compiled code. Kernels trust their indices, so their callers check them."""
