"""Training the spectral network. It needs PyTorch and ONNX, the extra `train`."""
