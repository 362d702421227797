from voxstate.workflow.exports import OutputExport


def test_rule_names_of_similar_exports_differ():
    names = ["y-1-check", "y_1-check", "y 1-check", "y.1-check"]
    rule_names = {OutputExport("out", name, [], {}, []).rule_name for name in names}
    assert len(rule_names) == len(names)
    assert all(name.isidentifier() for name in rule_names)
