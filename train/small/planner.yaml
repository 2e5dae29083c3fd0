# The planner, which reads questions: about an hour on one CPU core. It needs WordNet 3's data files (Debian's
# wordnet-base), and people's questions and captions under coco/. On a CPU without bfloat16, add
# --trainer.precision 32-true.
seed_everything: 0
model:
  class_path: mirage.training.planner.module.PlannerTraining
  init_args:
    export: runs/planner/export
    encoder: sentence-transformers/all-MiniLM-L6-v2
    learning_rate: 2.0e-3
data:
  class_path: mirage.training.planner.data.PlannerData
  init_args:
    encoder: sentence-transformers/all-MiniLM-L6-v2
    wordnet: /usr/share/wordnet
    coco: coco
    image_encoder: google/siglip2-base-patch16-224
    questions: 345600
    batch_size: 64
    splits: 4
trainer:
  default_root_dir: runs/planner
  devices: 1
  max_epochs: 1
  precision: bf16-mixed
  gradient_clip_val: 1.0
  enable_checkpointing: false
  log_every_n_steps: 20
