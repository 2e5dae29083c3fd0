# GRPO at a size for two cores: a small model, no reasoning, and one question a step.
# python train/mmred/grpo.py --config train/mmred/grpo-smollm-cpu.yaml
name: HuggingFaceTB/SmolLM2-135M-Instruct
out: runs/mmred-grpo-smollm-cpu
reasoning: false
questions: {lengths: [1], per_task: 2, wording: 1}
lora: {rank: 32, alpha: 32, dropout: 0.0}
trainer:
  loss_type: grpo
  beta: 0.0  # no reference model, which would take another pass
  num_generations: 6
  per_device_train_batch_size: 6
  max_steps: 40
  temperature: 0.7
  max_completion_length: 12
  learning_rate: 4.0e-4
  lr_scheduler_type: constant
  gradient_checkpointing: false
  logging_steps: 5
  save_strategy: "no"
  bf16: false
  use_cpu: true
  seed: 42
