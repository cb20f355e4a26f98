# Fit jobs run on a card, one to a card. With more cards, give --resources gpu=N.
resources:
  gpu: 1
set-resources:
  fit:
    gpu: 1
