# The planner, which reads questions. It trains on generated wordings alone, and needs WordNet 3's data files
# (Debian's wordnet-base). On a CPU, add --trainer.precision 32-true --data.splits 3 --data.batch_size 48.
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
