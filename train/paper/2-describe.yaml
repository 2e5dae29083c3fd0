# The paper's stage 2: the same parts learn from ShareGPT4V's long captions.
model:
  class_path: mirage.training.alignment.Alignment
  init_args:
    start: runs/paper/1-align/model
    export: runs/paper/2-describe/model
    dtype: bfloat16
    learning_rate: 1.0e-4
    warm_up: 0.03
    gradient_checkpointing: true
data:
  class_path: mirage.training.data.captions.CaptionData
  init_args:
    sources:
      - {path: data/share-captioner_coco_lcs_sam_1246k_1107.json, images: data}
    batch_size: 160
    workers: 8
trainer:
  default_root_dir: runs/paper/2-describe
  max_epochs: 1
  precision: bf16-mixed
  gradient_clip_val: 1.0
