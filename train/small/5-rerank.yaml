# The crop scorer learns from boxes, held to a wide vocabulary.
model:
  class_path: mirage.training.reranking.CropScoring
  init_args:
    start: runs/small/4-read-more
    export: runs/small/5-rerank
    export_dtype: float16
    learning_rate: 1e-3
    warm_up: 0.05
    weight_decay: 0.01
    grounding:
      words: [runs/small/nouns.txt, runs/small/others.txt]
      keep_weight: 0.01
      keep_share: 0.2
data:
  class_path: mirage.training.data.crops.CropData
  init_args:
    train: {annotations: coco/annotations/instances_train2017.json, images: coco/train2017}
    names: train/small/names.yaml
    batch_size: 32
    cache: runs/features
trainer:
  default_root_dir: runs/small/logs/5-rerank
  devices: 1
  max_steps: 1200
  gradient_clip_val: 1.0
