import pytest

from voxstate.cli import build_parser


def test_init_takes_participant_tables_as_positional_arguments_only():
    parser = build_parser()
    assert parser.parse_args(["init", "audio", "a.csv", "b.csv"]).participants == ["a.csv", "b.csv"]
    with pytest.raises(SystemExit):
        parser.parse_args(["init", "audio", "--participants", "a.csv"])


def test_run_passes_on_all_options_after_study_file():
    options = ["metrics", "-n", "--resources=mem_mb=8000", "--", "models"]
    assert build_parser().parse_args(["run", "study.yaml", *options]).options == options
