# Overlay for planner.yaml: every fourth task is left out. It starts afresh, since the default planner knows them all.
model:
  init_args:
    start: null
    export: runs/mmred-planner-leave-out/leave-out
data:
  init_args:
    leave_out: [char_on_char_final_app, room_on_char_first_app, n_room_on_char_first_app, room_empty, spend_alone, crowd_count]
trainer:
  default_root_dir: runs/mmred-planner-leave-out
