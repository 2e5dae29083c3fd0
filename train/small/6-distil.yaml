# Llama on the tokens learns from itself on the pixels, beside the labels. Indexes stay valid.
model:
  class_path: mirage.training.distillation.Distillation
  init_args:
    start: runs/small/heads
    export: runs/small/model
    export_dtype: float16
    dtype: bfloat16  # for a CPU with AVX-512 BF16 or AMX
    llama: lora
    train_qformer: false
    train_retriever: false
    retriever_weight: 0
    teacher_weight: 2
    learning_rate: 3e-4
    warm_up: 10
    weight_decay: 0.05
data:
  class_path: mirage.training.data.objects.ObjectData
  init_args:
    train:
      annotations: coco/annotations/instances_train2017.json
      images: coco/train2017
      said: [coco/questions/train2017.jsonl, coco/questions/more-captions-train2017.jsonl]
    captions: [coco/annotations/captions_train2017.json]
    views: 1
    questions: 4
    unanswered: 18
    scenes: 0.15
    names: train/small/names.yaml
    words: runs/small/nouns.txt
    batch_size: 1  # which needs no padding
trainer:
  default_root_dir: runs/small/logs/6-distil
  devices: 1
  precision: bf16-mixed
  accumulate_grad_batches: 2
  max_steps: 170
  gradient_clip_val: 1.0
  log_every_n_steps: 1
