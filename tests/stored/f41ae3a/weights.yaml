# c2i parameters, format 2
source: holiday
labels: null
group_by: null
gap: 60.0
random_state: 0
patches_per_image: 100
relative_C: 30.0
l2: 0.1
solver: paper
label: grass
