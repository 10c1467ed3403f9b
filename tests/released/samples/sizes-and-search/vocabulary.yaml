vocabulary: 1
conditions:
  on_old_card(): {compute: "<7"}
