# LoRA SFT on answers alone, for strategy="retrieve" and "all". What a scan uses stays frozen.
model:
  class_path: mirage.training.cotraining.CoTraining
  init_args:
    start: mirage-small-mmred
    export: runs/mmred/2-sft
    export_dtype: float16
    llama: lora
    lora: {rank: 8, alpha: 16, dropout: 0.0, targets: [q_proj, k_proj, v_proj, o_proj]}
    train_qformer: false
    train_retriever: false
    learning_rate: 1e-3
data:
  class_path: mirage.training.data.frames.FrameData
  init_args:
    lengths: [1, 2, 4, 8, 16]
    per_task: 40
    batch_size: 24
    workers: 4
    cache: runs/features
trainer:
  default_root_dir: runs/mmred/logs/2-sft
  devices: 1
  max_steps: 250
  precision: bf16-mixed
  gradient_clip_val: 1.0
