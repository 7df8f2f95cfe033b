from dialoglue.types.edits import Edit, Rewrite, cased_like


def test_a_stretch_keeps_its_words_both_ways():
    rewrite = Rewrite("fly to Pariss at 7", [Edit(17, 18, "seven"), Edit(7, 13, "Paris"), Edit(0, 0, "well ")])
    assert rewrite.new == "well fly to Paris at seven"
    for old, new in (("fly", "fly"), ("Pariss", "Paris"), ("to Pariss at", "to Paris at"), ("at 7", "at seven")):
        before, after = (
            (text.index(part), text.index(part) + len(part)) for text, part in ((rewrite.old, old), (rewrite.new, new))
        )
        assert (rewrite.forward(*before), rewrite.back(*after)) == (after, before)


def test_what_is_inserted_at_an_edge_stays_outside():
    rewrite = Rewrite("a b c", [Edit(2, 2, "uh "), Edit(3, 3, " um")])
    assert rewrite.new[slice(*rewrite.forward(2, 3))] == "b"


def test_a_position_inside_an_edit_stays_inside_it():
    assert Rewrite("go tmrw now", [Edit(3, 7, "tomorrow")]).back(5, 9) == (5, 7)


def test_a_word_takes_the_case_of_another():
    assert [cased_like("where", model) for model in ("wehre", "Wehre", "WEHRE")] == ["where", "Where", "WHERE"]
