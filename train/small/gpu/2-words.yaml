# After ../2-words.yaml.
data:
  init_args: {views: 8, batch_size: 64, workers: 4}
trainer: {max_steps: 400, precision: bf16-mixed}
