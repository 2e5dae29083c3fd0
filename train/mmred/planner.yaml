# The planner of mirage-small-mmred: the default one, taught to compose plans about people in rooms.
model:
  class_path: mirage.training.planner.module.PlannerTraining
  init_args:
    start: mirage-small
    export: runs/mmred-planner/export
    learning_rate: 1.5e-3
data:
  class_path: mirage.training.planner.data.PlannerData
  init_args:
    house: 0.95
    questions: 80000
    batch_size: 32
    splits: 2
trainer:
  default_root_dir: runs/mmred-planner
  devices: 1
  max_epochs: 1
  gradient_clip_val: 1.0
  log_every_n_steps: 50
