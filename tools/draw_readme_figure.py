"""Draw the README's picture from the synthetic scenes."""

from pathlib import Path

from c2i import Tagger, load_dataset
from c2i.experiments import split_photos
from c2i.plots.drawing import Outline, Picture
from c2i.plots.figure import RED, Figure

train, test = split_photos(load_dataset("scenes"))
result = Tagger(features="dinov2-int8").fit(train).evaluate(test)
photo = test.paths[result.typical_photo(test.classes.index("cat"))]
explanation = result.tagger.explain(photo, "cat")
matches = explanation.strongest_for(3)
small = Picture.of_photo(photo)
heated = small.under_heat(explanation.small_heatmap(max(small.pixels.shape)))

figure = Figure(2.15, 9.4, by_hand=True)
pictures = [
    (0.0, 2.4, small.outlined(Outline(match.box) for match in matches).flattened(), "A new photo"),
    (2.5, 2.4, heated.flattened(), f"“cat”, probability {explanation.probability:.2f}"),
]
for i, match in enumerate(matches):
    title = "The training patches that it matches best" if i == 1 else ""
    pictures.append((5.05 + 1.46 * i, 1.4, Picture.of_kept(match, RED, 3).tile(), title))
for left, width, picture, title in pictures:
    ax = figure.place(left, 0.33, width, 1.8)
    ax.imshow(picture)
    ax.set_anchor("N")
    ax.set_axis_off()
    ax.set_title(title, fontsize=13)
figure.save(Path(__file__).parents[1] / "docs" / "evidence.jpg", dpi=128)
