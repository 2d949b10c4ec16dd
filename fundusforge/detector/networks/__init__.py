"""The two networks: running them, which needs only ONNX Runtime, and training them, which needs PyTorch."""
