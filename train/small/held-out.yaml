# After 1-retrieve.yaml: the same stage with every fourth class kept out, for eval/open_vocabulary.py.
model:
  init_args:
    export: runs/small/held-out
data:
  init_args:
    leave_out: [
      bicycle, bus, traffic light, bench, horse, bear, umbrella, frisbee, kite, surfboard, cup, bowl, orange,
      pizza, couch, toilet, remote, oven, book, teddy bear
    ]
trainer:
  default_root_dir: runs/small/logs/held-out
