# c2i parameters, format 1
source: holiday
labels: null
group_by: null
gap: 60.0
random_state: 0
features: classic
max_side: null
margins: null
device: null
weights: null
strike:
- label: grass
  photo: 21.jpg
  x: 26.0
  y: 63.0
