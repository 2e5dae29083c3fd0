# An overlay: every GPU holds the whole model and takes its share of each batch.
#   mirage train --config RECIPE.yaml --config train/ddp.yaml [--trainer.num_nodes 2]
trainer:
  strategy: ddp
  devices: auto
