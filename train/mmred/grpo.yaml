# The MMReD paper's GRPO, for one GPU. The learning rate, temperature and reply length come from its authors' code.
# python train/mmred/grpo.py --config train/mmred/grpo.yaml
name: deepseek-ai/DeepSeek-R1-Distill-Qwen-7B
out: runs/mmred-grpo
questions: {lengths: [1, 2, 4, 8, 16], per_task: 200, wording: 1}
lora: {rank: 32, alpha: 32, dropout: 0.05}
trainer:
  loss_type: grpo
  epsilon: 0.2
  beta: 0.1
  num_generations: 12
  per_device_train_batch_size: 4
  gradient_accumulation_steps: 42  # 168 replies a step; divide by the number of devices
  num_train_epochs: 1
  temperature: 0.7
  max_completion_length: 1024
  optim: schedule_free_adamw
  learning_rate: 1.0e-4
  lr_scheduler_type: constant  # the optimiser warms up by itself
  warmup_steps: 50
  max_grad_norm: 0.25
  bf16: true
  seed: 42
