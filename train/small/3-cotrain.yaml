# The paper's last stage. Llama stays frozen, so the detail reader's answers are just what they were.
model:
  class_path: mirage.training.cotraining.CoTraining
  init_args:
    start: runs/small/2-words
    export: runs/small/3-cotrain
    export_dtype: float16
    llama: frozen
    learning_rate: 3e-4
    retrieval_learning_rate: 1e-5  # batches of three photos can teach them little
    retriever_weight: 5
    weight_decay: 0.05
    grounding:
      words: [runs/small/nouns.txt, runs/small/others.txt]
      keep_weight: 0.01
      caption_weight: 0.03
      captions: [runs/small/captions.txt]
data:
  class_path: mirage.training.data.objects.ObjectData
  init_args:
    train: {annotations: coco/annotations/instances_train2017.json, images: coco/train2017}
    questions: 8
    scenes: 0.04
    names: train/small/names.yaml
    captions: [coco/annotations/captions_train2017.json]
    words: runs/small/nouns.txt
    batch_size: 3
    cache: runs/features
trainer:
  default_root_dir: runs/small/logs/3-cotrain
  devices: 1
  max_steps: 120
  gradient_clip_val: 1.0
