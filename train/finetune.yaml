# Teach the default model your own questions and answers. The tokens stay as they are, so your indexes stay valid.
model:
  class_path: mirage.training.cotraining.CoTraining
  init_args:
    start: mirage-small
    export: runs/finetune/model
    llama: lora
    lora: {rank: 16, alpha: 32, dropout: 0, targets: [q_proj, k_proj, v_proj, o_proj]}
    train_qformer: false  # true, with a `label` column, also teaches a search those words
    train_retriever: false
    learning_rate: 1e-3
data:
  class_path: mirage.training.data.tables.TableData
  init_args:
    train: train.csv
    validation: validation.csv
    batch_size: 8
    cache: runs/features
trainer:
  default_root_dir: runs/finetune
  devices: 1
  max_epochs: 4
  gradient_clip_val: 1.0
save_every: 20
