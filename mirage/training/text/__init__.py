"""Fine-tuning text models on MMReD with LoRA: SFT under Lightning, and GRPO from TRL."""
