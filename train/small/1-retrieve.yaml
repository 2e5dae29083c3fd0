# The Q-Former and the retriever learn COCO's classes, held to a wide vocabulary.
model:
  class_path: mirage.training.retrieval.RetrieverWarmUp
  init_args:
    config:
      encoder: google/siglip2-base-patch16-224
      llm: HuggingFaceTB/SmolVLM-500M-Instruct
    export: runs/small/1-retrieve
    train_qformer: true
    learning_rate: 1e-3
    warm_up: 20
    weight_decay: 0.05
    grounding:
      words: [runs/small/nouns.txt, runs/small/others.txt]
      keep_weight: 0.01
      keep_share: 0.2
      caption_weight: 0.03
      captions: [runs/small/captions.txt]
data:
  class_path: mirage.training.data.objects.ObjectData
  init_args:
    train: {annotations: coco/annotations/instances_train2017.json, images: coco/train2017}
    names: train/small/names.yaml
    batch_size: 64
    cache: runs/features
trainer:
  default_root_dir: runs/small/logs/1-retrieve
  devices: 1
  max_steps: 450
  gradient_clip_val: 1.0
