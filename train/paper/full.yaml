# An overlay on 4-cotrain.yaml that follows the paper's text: all but CLIP is trained, and late in the run every
# sample may get distractors. Use it with ../fsdp.yaml.
model:
  init_args:
    llama: full
    llama_learning_rate: null
    train_retriever: true
    noise: {start: 0.6, chance: 1.0, share: 1.0}
