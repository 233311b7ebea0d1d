# c2i parameters, format 2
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
  photo: 25.jpg
  x: 86.0
  y: 53.0
label: grass
