# A small model's SFT, for one GPU.
# mirage train --config train/mmred/sft-smollm.yaml
seed_everything: 42
model:
  class_path: mirage.training.text.sft.TextSFT
  init_args:
    name: HuggingFaceTB/SmolLM2-135M-Instruct
    out: runs/mmred-sft-smollm
    lora: {rank: 32, alpha: 32, dropout: 0.05}
    learning_rate: 1.0e-3
    warmup_steps: 20
    gradient_checkpointing: false
data:
  class_path: mirage.training.text.data.MMReDText
  init_args:
    questions: {lengths: [1, 2, 4, 8, 16], per_task: 40, wording: 1}
    batch_size: 16
trainer:
  default_root_dir: runs/mmred-sft-smollm
  gradient_clip_val: 0.25
  precision: bf16-mixed
  devices: 1
  max_epochs: 1
  enable_checkpointing: false
  log_every_n_steps: 10
