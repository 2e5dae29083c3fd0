# LoRA SFT on answers alone, for strategy="retrieve" and "all". What a scan uses stays frozen.
# It starts from the export of: python -m train.mmred.lexicon --out runs/mmred/lexicon
model:
  class_path: mirage.training.cotraining.CoTraining
  init_args:
    start: runs/mmred/lexicon
    export: runs/mmred/2-sft
    export_dtype: float16
    llama: lora
    train_qformer: false
    train_retriever: false
    retriever_weight: 0
    learning_rate: 6e-4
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
