"""What a checkpoint's ``config.json`` holds."""

from mirage.config.model import MODEL_TYPE, LexiconSize, Lora, MirageConfig, PaperSizes

__all__ = ["MODEL_TYPE", "LexiconSize", "Lora", "MirageConfig", "PaperSizes"]
