from dataclasses import replace

from c2i.plots.tagger_plots import explanation_figure


def test_a_region_that_counts_both_for_and_against_shows_all_its_marks(tagger, scenes):
    explanation = tagger.explain(scenes.paths[0], "cat")
    shared, apart = (10, 10, 30, 30), (50, 50, 70, 70)
    matches = [
        replace(explanation.matches[0], contribution=contribution, box=box)
        for contribution, box in [(0.3, shared), (0.2, apart), (0.1, shared), (-0.1, shared)]
    ]
    photo = explanation_figure(replace(explanation, matches=matches)).get_axes()[0]
    marks = {text.get_position(): text.get_text() for text in photo.texts}
    assert marks == {(10, 10): "1,3,a", (50, 50): "2"}
