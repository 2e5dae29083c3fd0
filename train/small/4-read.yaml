# Llama learns to answer about one photo and among several. Tokens stay as they are, and LoRA is off for pixels.
model:
  class_path: mirage.training.cotraining.CoTraining
  init_args:
    start: runs/small/lexicon
    export: runs/small/4-read
    export_dtype: float16
    llama: lora
    lora: {rank: 16, alpha: 32, dropout: 0, targets: [q_proj, k_proj, v_proj, o_proj]}
    compile_llama: true
    int8_llama: true  # on a CPU with AMX, take `dtype: bfloat16` instead
    train_qformer: false
    train_retriever: false
    retriever_weight: 0
    learning_rate: 6e-4
    warm_up: 20
    weight_decay: 0.05
data:
  class_path: mirage.training.data.objects.ObjectData
  init_args:
    train:
      annotations: coco/annotations/instances_train2017.json
      images: coco/train2017
      said: [coco/questions/train2017.jsonl, coco/questions/more-captions-train2017.jsonl]
    captions: [coco/annotations/captions_train2017.json]
    questions: 8
    scenes: 0.25
    names: train/small/names.yaml
    words: runs/small/nouns.txt
    batch_size: 2
    cache: runs/features
trainer:
  default_root_dir: runs/small/logs/4-read
  accelerator: cpu
  devices: 2  # a process for each core, with one sample at a time, which needs no padding
  strategy: ddp
  accumulate_grad_batches: 2
  max_steps: 1600
  gradient_clip_val: 1.0
  log_every_n_steps: 5
  callbacks:  # for the learning curve
    - class_path: lightning.pytorch.callbacks.ModelCheckpoint
      init_args: {dirpath: runs/small/logs/4-read/checkpoints, filename: "{step}", every_n_train_steps: 100, save_top_k: -1}
