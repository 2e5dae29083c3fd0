"""The pretrained language model: its prompts, LoRA and kernels."""
