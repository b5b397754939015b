"""Object storage, the encryption on top of it, and private working folders."""
