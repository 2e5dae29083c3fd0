"""Finding and decoding images. Nothing here imports torch."""
