"""Training the networks on phantoms. It needs PyTorch."""
