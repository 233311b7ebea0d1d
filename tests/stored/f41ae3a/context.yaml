# c2i parameters, format 2
source: holiday
labels: null
group_by: null
gap: 60.0
random_state: 0
vectors: paper
n_classes: 70
n_tags: null
context_weight: 0.3
threshold: 0.2
dissimilar_weight: 0.03
label: cat
