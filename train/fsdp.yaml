# An overlay: as ddp.yaml, but Llama's layers, their gradients and their optimiser state are split over the GPUs.
#   mirage train --config train/paper/4-cotrain.yaml --config train/paper/full.yaml --config train/fsdp.yaml
trainer:
  strategy:
    class_path: mirage.training.sharding.ShardedLlama
  devices: auto
