# After ../1-retrieve.yaml: eight views of every photo. Features take 17 GB. Longer runs learn the photos by heart.
model:
  init_args: {learning_rate: 6e-4, grounding: {keep_share: 1.0}}
data:
  init_args: {views: 8, batch_size: 256, workers: 8}
trainer: {max_steps: 500, precision: bf16-mixed}
