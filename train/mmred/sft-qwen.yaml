# The MMReD paper's SFT of a transformer, for one GPU.
# mirage train --config train/mmred/sft-qwen.yaml
seed_everything: 42
model:
  class_path: mirage.training.text.sft.TextSFT
  init_args:
    name: Qwen/Qwen2.5-7B-Instruct
    out: runs/mmred-sft-qwen
    lora: {rank: 32, alpha: 32, dropout: 0.05}
    learning_rate: 3.0e-4
    warmup_steps: 50
    gradient_checkpointing: true
data:
  class_path: mirage.training.text.data.MMReDText
  init_args:
    questions: {lengths: [1, 2, 4, 8, 16], per_task: 200, wording: 1}
    batch_size: 8
trainer:
  default_root_dir: runs/mmred-sft-qwen
  gradient_clip_val: 0.25
  precision: bf16-mixed
  devices: 1
  use_distributed_sampler: true
  accumulate_grad_batches: 16  # 128 questions a step; divide by the number of devices
  max_epochs: 5
