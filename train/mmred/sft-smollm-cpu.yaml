# A small model's SFT, sized for two CPU cores.
# mirage train --config train/mmred/sft-smollm-cpu.yaml
seed_everything: 42
model:
  class_path: mirage.training.text.sft.TextSFT
  init_args:
    name: HuggingFaceTB/SmolLM2-135M-Instruct
    out: runs/mmred-sft-smollm-cpu
    lora: {rank: 32, alpha: 32, dropout: 0.05}
    learning_rate: 1.0e-3
    warmup_steps: 5
    gradient_checkpointing: false
data:
  class_path: mirage.training.text.data.MMReDText
  init_args:
    questions: {lengths: [1, 2], per_task: 3, wording: 1}
    batch_size: 4
trainer:
  default_root_dir: runs/mmred-sft-smollm-cpu
  gradient_clip_val: 0.25
  accelerator: cpu
  max_epochs: 1
  enable_checkpointing: false
  log_every_n_steps: 5
