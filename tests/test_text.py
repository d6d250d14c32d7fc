from tickwire.base.text import printable


def test_escapes_line_breaks_and_direction_overrides_are_spelled_out():
    assert printable("a\x1b[2J\nb\u202e") == "a\\x1b[2J\\nb\\u202e"


def test_any_script_is_kept():
    assert printable("Zoë 李 محمد") == "Zoë 李 محمد"


def test_the_limit_holds_after_spelling_out():
    assert len(printable("\x00" * 50, 10)) == 10
