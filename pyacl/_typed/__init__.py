"""The typed layer: devices, streams, tensors and operators, which own their handles."""
