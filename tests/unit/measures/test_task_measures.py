"""Task types, and the measures that combine tasks."""

import numpy as np

from voxstate.measures.dictionary import MEASURES, SPEECH, SYLLABLES, VOWEL, infer_task_type
from voxstate.measures.recording import add_vowel_space


def test_infer_task_type_prefers_name_over_audio():
    expected = {"vowel_a": VOWEL, "a": VOWEL, "ddk_pa": SYLLABLES, "pa-ta-ka": SYLLABLES}
    expected |= {"read a text": SPEECH, "picture": SPEECH, "take": SPEECH, "": SPEECH}
    assert {task: infer_task_type(task, is_sustained_vowel=False) for task in expected} == expected
    assert infer_task_type("", is_sustained_vowel=True) == VOWEL
    assert infer_task_type("sentence", is_sustained_vowel=True) == SPEECH


def test_vowel_space_is_area_of_formant_triangle():
    names = list(MEASURES)
    matrix = np.full((4, len(names)), np.nan)
    matrix[:, names.index("f1_hz")] = [800, 300, 300, 700]
    matrix[:, names.index("f2_hz")] = [1300, 2300, 800, 1200]
    tasks = np.array(["vowel_a", "vowel_i", "vowel_u", "vowel_a"])
    result = add_vowel_space(matrix, np.array([0, 0, 0, 1]), tasks)
    areas = result[:, names.index("vowel_space_hz2")]
    np.testing.assert_allclose(areas, [1500 * 500 / 2, np.nan, np.nan, np.nan])
