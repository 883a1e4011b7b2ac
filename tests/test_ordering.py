from reclaimd.ordering import dependants_first


def test_each_key_comes_before_what_it_needs_and_otherwise_keeps_its_place():
    assert dependants_first({"parent": [], "other": ["unknown", None], "child": ["parent"], "last": []}) == [
        *("other", "child", "parent", "last")
    ]


def test_keys_that_need_each_other_come_last():
    assert dependants_first({"a": ["b"], "b": ["a"], "c": ["a"]}) == ["c", "a", "b"]
