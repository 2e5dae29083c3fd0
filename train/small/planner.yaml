# The planner, which reads questions. It needs WordNet 3's data files (Debian's wordnet-base), and people's questions
# and captions under coco/. On a CPU, add --trainer.precision 32-true --data.splits 3 --data.batch_size 48.
model:
  class_path: mirage.training.planner.module.PlannerTraining
  init_args:
    export: runs/planner/export
    encoder: sentence-transformers/all-MiniLM-L6-v2
    learning_rate: 1.5e-3
data:
  class_path: mirage.training.planner.data.PlannerData
  init_args:
    encoder: sentence-transformers/all-MiniLM-L6-v2
    wordnet: /usr/share/wordnet
    coco: coco
    questions: 409600
    batch_size: 256
    workers: 5
trainer:
  default_root_dir: runs/planner
  devices: 1
  max_epochs: 1
  precision: bf16-mixed
  gradient_clip_val: 1.0
  enable_checkpointing: false
  log_every_n_steps: 20
