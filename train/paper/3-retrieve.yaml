# The paper's stage 3: the retriever alone.
model:
  class_path: mirage.training.retrieval.RetrieverWarmUp
  init_args:
    start: runs/paper/2-describe/model
    export: runs/paper/3-retrieve/model
    dtype: bfloat16
    learning_rate: 1.0e-5
    warm_up: 0.03
    positive_weight: 5
data:
  class_path: mirage.training.data.conversations.ConversationData
  init_args:
    train: data/stage3_pretraining.json
    images: data
    batch_size: 32
    workers: 8
trainer:
  default_root_dir: runs/paper/3-retrieve
  max_epochs: 2
  precision: bf16-mixed
  gradient_clip_val: 1.0
