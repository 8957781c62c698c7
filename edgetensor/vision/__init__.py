"""Camera frames and photos into input tensors."""
