# Llama on the tokens learns from itself on the pixels, beside the labels. For one GPU; indexes stay valid.
# It needs runs/small/nouns.txt and captions.json, which the first two commands of make.sh write.
model:
  class_path: mirage.training.distillation.Distillation
  init_args:
    start: mirage-small
    export: runs/small/distilled
    export_dtype: float16
    dtype: bfloat16
    llama: lora
    train_qformer: false
    train_retriever: false
    retriever_weight: 0
    teacher_weight: 2
    learning_rate: 1e-3
    warm_up: 30
    weight_decay: 0.05
data:
  class_path: mirage.training.data.objects.ObjectData
  init_args:
    train:
      annotations: coco/annotations/instances_train2017.json
      images: coco/train2017
      said: [coco/questions/train2017.jsonl, coco/questions/more-captions-train2017.jsonl]
    captions: [coco/annotations/captions_train2017.json, runs/small/captions.json]
    views: 7
    questions: 8
    unanswered: 24
    scenes: 0.2
    names: train/small/names.yaml
    words: runs/small/nouns.txt
    batch_size: 32
    workers: 6
trainer:
  default_root_dir: runs/small/logs/6-distil
  devices: 1
  precision: bf16-mixed
  max_steps: 1500
  gradient_clip_val: 1.0
  log_every_n_steps: 10
