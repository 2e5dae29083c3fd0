# Overlay for mirage-2-sft.yaml: one pass over 720 short sequences, on a CPU with AVX-512 VNNI.
model:
  init_args:
    int8_llama: true
    warm_up: 10
data:
  init_args:
    lengths: [1, 2, 4]
    per_task: 10
    validation_per_task: 0
    batch_size: 1
    workers: 0
trainer:
  accumulate_grad_batches: 4
  max_steps: 180
  precision: 32-true
  log_every_n_steps: 10
