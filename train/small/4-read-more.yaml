# After 4-read.yaml: Llama goes on, with fewer questions of each photo, in one process.
model:
  init_args:
    start: runs/small/4-read
    export: runs/small/4-read-more
    learning_rate: 5e-4
data:
  init_args:
    questions: 4
    batch_size: 1
    cache: null
    seed: 1
trainer:
  default_root_dir: runs/small/logs/4-read-more
  devices: 1
  strategy: auto
  accumulate_grad_batches: 4
  max_steps: 850
  callbacks:
    - class_path: lightning.pytorch.callbacks.ModelCheckpoint
      init_args: {dirpath: runs/small/logs/4-read-more/checkpoints, filename: "{step}", every_n_train_steps: 100, save_top_k: -1}
