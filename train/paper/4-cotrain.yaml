# The paper's stage 4, as the authors' code runs it: the retriever is frozen, but its loss reaches the parts before it.
model:
  class_path: mirage.training.cotraining.CoTraining
  init_args:
    start: runs/paper/3-retrieve/model
    export: runs/paper/4-cotrain/model
    export_dtype: float16
    dtype: bfloat16
    llama: lora  # by default of rank 128, alpha 256 and dropout 0.05, on all seven projections
    train_retriever: false
    learning_rate: 2.0e-5
    llama_learning_rate: 1.0e-4
    warm_up: 0.03
    positive_weight: 5
    noise: {start: 0.6, chance: 0.1, share: 0.15}
    gradient_checkpointing: true
data:
  class_path: mirage.training.data.conversations.ConversationData
  init_args:
    train: data/mirage_ft.json
    images: data
    batch_size: 32
    workers: 8
trainer:
  default_root_dir: runs/paper/4-cotrain
  max_epochs: 1
  precision: bf16-mixed
  gradient_clip_val: 1.0
