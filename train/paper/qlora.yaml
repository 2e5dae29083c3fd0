# An overlay on 4-cotrain.yaml for one GPU: Llama in 4 bits, and each step's 32 samples taken two at a time.
model:
  init_args:
    quantize: 4bit
data:
  init_args:
    batch_size: 2
trainer:
  devices: 1
  accumulate_grad_batches: 16
