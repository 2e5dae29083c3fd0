"""Pretrained vision towers, which stay frozen."""
