# The projector starts out mapping each token to Llama's embeddings of the words that it matches.
model:
  class_path: mirage.training.alignment.WordAlignment
  init_args:
    start: runs/small/1-retrieve
    export: runs/small/2-words
    words: runs/small/nouns.txt
    learning_rate: 2e-3
data:
  class_path: mirage.training.data.objects.ObjectData
  init_args:
    train: {annotations: coco/annotations/instances_train2017.json, images: coco/train2017}
    batch_size: 8
    cache: runs/features
trainer:
  default_root_dir: runs/small/logs/2-words
  devices: 1
  max_steps: 300
